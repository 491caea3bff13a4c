package cli

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/sandbox"
)

// This file has the words in which ls, status and wait say what a conversation is doing.

// noValue fills a cell that has nothing, so that a script can count on the columns.
const noValue = "-"

var activityStyles = map[sandbox.Activity]display.Style{
	sandbox.ActivityFailed:   display.Red,
	sandbox.ActivityDone:     display.Green,
	sandbox.ActivityWorking:  display.Yellow,
	sandbox.ActivityAttached: display.Yellow,
	sandbox.ActivityIdle:     display.Dim,
}

// activityHeadings are those of [activityCells].
var activityHeadings = []string{"ACTIVITY", "AGO", "FILES", "USAGE"}

func activityCells(c sandbox.Conversation) []display.Cell {
	age := noValue
	if at := lastNews(c); !at.IsZero() {
		age = shortAge(time.Since(at))
	}
	files := noValue
	if c.LiveTurn == nil && c.LastTurn != nil && c.LastTurn.FilesChanged != nil {
		files = strconv.Itoa(*c.LastTurn.FilesChanged)
	}
	return []display.Cell{
		{Text: cmp.Or(string(c.Activity), noValue), Style: activityStyles[c.Activity]},
		{Text: age},
		{Text: files},
		{Text: shortUsage(c.Usage)},
	}
}

// lastNews returns when the live turn began, or else when the last one ended. It is zero if there is neither.
func lastNews(c sandbox.Conversation) time.Time {
	switch {
	case c.LiveTurn != nil:
		return c.LiveTurn.StartedAt
	case c.LastTurn != nil:
		return c.LastTurn.EndedAt
	default:
		return time.Time{}
	}
}

// lastWords returns what a conversation is working on, why it failed, or else the start of its last reply.
func lastWords(c sandbox.Conversation) string {
	switch {
	case c.LiveTurn != nil:
		return "> " + c.LiveTurn.Title
	case c.Error != "":
		return c.Error
	case c.LastTurn == nil:
		return ""
	case c.LastTurn.StopReason != sandbox.EndTurn:
		return fmt.Sprintf("[%s] %s", c.LastTurn.StopReason, c.LastTurn.Preview)
	default:
		return c.LastTurn.Preview
	}
}

// shortAge returns a time in one word, such as 40s or 3d.
func shortAge(age time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case age < time.Minute:
		return fmt.Sprintf("%ds", max(age, 0)/time.Second)
	case age < time.Hour:
		return fmt.Sprintf("%dm", age/time.Minute)
	case age < 2*day:
		return fmt.Sprintf("%dh", age/time.Hour)
	default:
		return fmt.Sprintf("%dd", age/day)
	}
}

// shortUsage returns in one word the cost or, where the agent reports none, the tokens.
func shortUsage(usage sandbox.Usage) string {
	switch {
	case usage.CostUSD > 0:
		return dollars(usage.CostUSD)
	case usage.Tokens() > 0:
		return shortCount(usage.Tokens())
	default:
		return noValue
	}
}

// describeUsage returns "" if no turn has reported any.
func describeUsage(usage sandbox.Usage) string {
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

// shortName returns a conversation as a user would type it.
func shortName(ref sandbox.Ref) string {
	if ref.Name() == sandbox.MainConversation {
		return ref.Sandbox
	}
	return ref.String()
}

// describeParent returns "" for a conversation that has no turns of another. A parent in the sandbox within, if that
// is given, goes by its own name alone.
func describeParent(c sandbox.Conversation, within string) string {
	if c.ForkedAt == 0 {
		return ""
	}
	parent := "a removed conversation"
	if ref, err := sandbox.ParseRef(c.ParentName); err == nil {
		parent = shortName(ref)
		if ref.Sandbox == within {
			parent = ref.Name()
		}
	}
	return fmt.Sprintf("from %s at %d", parent, c.ForkedAt)
}
