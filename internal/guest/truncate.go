package guest

import (
	"strings"
)

// truncate cuts text to limit bytes, and shows with an ellipsis that it has done so.
func truncate(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// firstN returns at most n items from the start of a slice.
func firstN[T any](items []T, n int) []T { return items[:min(len(items), n)] }

// lastN returns at most n items from the end of a slice.
func lastN[T any](items []T, n int) []T { return items[max(0, len(items)-n):] }
