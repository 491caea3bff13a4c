package patch

import (
	"bufio"
	"fmt"
	"strconv"
	"strings"
)

// contextLines is how many unchanged lines are shown on each side of an edit.
const contextLines = 3

// writeHunks writes edits in the unified format. Those whose contexts would touch share a hunk.
func writeHunks(out *bufio.Writer, before, after []string, edits []edit) {
	for len(edits) > 0 {
		count := 1
		for count < len(edits) && edits[count].Start-edits[count-1].End <= 2*contextLines {
			count++
		}
		writeHunk(out, before, after, edits[:count])
		edits = edits[count:]
	}
}

func writeHunk(out *bufio.Writer, before, after []string, edits []edit) {
	first := edits[0]
	last := edits[len(edits)-1]
	leading := min(contextLines, first.Start)
	trailing := min(contextLines, len(before)-last.End)
	oldRange := formatRange(first.Start-leading, last.End+trailing)
	newRange := formatRange(first.ReplStart-leading, last.ReplEnd+trailing)
	fmt.Fprintf(out, "@@ -%s +%s @@\n", oldRange, newRange)

	next := first.Start - leading
	for _, e := range edits {
		writeLines(out, " ", before[next:e.Start])
		writeLines(out, "-", before[e.Start:e.End])
		writeLines(out, "+", after[e.ReplStart:e.ReplEnd])
		next = e.End
	}
	writeLines(out, " ", before[next:next+trailing])
}

// formatRange counts lines from 1. An empty range is named by the line before it.
func formatRange(start, end int) string {
	switch end - start {
	case 0:
		return fmt.Sprintf("%d,0", start)
	case 1:
		return strconv.Itoa(start + 1)
	}
	return fmt.Sprintf("%d,%d", start+1, end-start)
}

func writeLines(out *bufio.Writer, mark string, lines []string) {
	for _, line := range lines {
		fmt.Fprint(out, mark, line)
		if !strings.HasSuffix(line, "\n") {
			fmt.Fprint(out, "\n\\ No newline at end of file\n")
		}
	}
}
