package guest

import (
	"github.com/respawn/respawn/internal/transcript"
)

// truncate cuts text to limit bytes, and shows with an ellipsis that it has done so.
func truncate(text string, limit int) string { return transcript.CutBytes(text, limit) }

// firstN returns at most n items from the start of a slice.
func firstN[T any](items []T, n int) []T { return items[:min(len(items), n)] }

// lastN returns at most n items from the end of a slice.
func lastN[T any](items []T, n int) []T { return items[max(0, len(items)-n):] }
