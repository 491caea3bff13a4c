package display

import (
	"fmt"
	"math"
	"strconv"

	"github.com/respawn/respawn/sandbox"
)

// NoValue fills a cell that has nothing, so that a script can count on the columns.
const NoValue = "-"

// ShortUsage returns in one word the cost or, where the agent reports none, the tokens.
func ShortUsage(usage sandbox.Usage) string {
	switch {
	case usage.CostUSD > 0:
		return dollars(usage.CostUSD)
	case usage.Tokens() > 0:
		return shortCount(usage.Tokens())
	default:
		return NoValue
	}
}

// TotalUsage returns "" if no turn has reported any.
func TotalUsage(usage sandbox.Usage) string {
	if usage == (sandbox.Usage{}) {
		return ""
	}
	tokens := fmt.Sprintf("%s tokens in, %s out, %s cached",
		shortCount(usage.InputTokens+usage.CacheWriteTokens), shortCount(usage.OutputTokens), shortCount(usage.CachedTokens))
	if usage.CostUSD == 0 {
		return tokens
	}
	return dollars(usage.CostUSD) + "; " + tokens
}

// dollars never shows a cost as nothing.
func dollars(amount float64) string { return fmt.Sprintf("$%.2f", math.Max(amount, 0.01)) }

func shortCount(count int64) string {
	switch {
	case count < 1000:
		return strconv.FormatInt(count, 10)
	case count < 999_500:
		return fmt.Sprintf("%.0fk", float64(count)/1e3)
	default:
		return fmt.Sprintf("%.1fM", float64(count)/1e6)
	}
}
