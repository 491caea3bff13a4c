package api

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/respawn/respawn/sandbox"
)

// DescribeLeftOut returns the lines that end a patch or its summary. git apply passes over them.
func DescribeLeftOut(leftOut sandbox.LeftOut) string {
	var text strings.Builder
	if leftOut.Ignored > 0 {
		fmt.Fprintf(&text, "# Changed files that git ignores: %d. Show them with --all.\n", leftOut.Ignored)
	}
	for _, path := range slices.Sorted(maps.Keys(leftOut.Worktrees)) {
		count := leftOut.Worktrees[path]
		fmt.Fprintf(&text, "# Changed files in the linked worktree %s: %d. Show them with --all.\n", path, count)
	}
	if leftOut.Refused > 0 {
		fmt.Fprintf(&text, "# Changed files whose names git refuses: %d. Copy them with cp.\n", leftOut.Refused)
	}
	return text.String()
}
