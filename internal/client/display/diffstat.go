package display

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/respawn/respawn/sandbox"
)

const (
	// statWidth is the width that git fits a summary into when it does not know the terminal's.
	statWidth = 80
	// minBarWidth keeps the bars readable beside long paths, which are never cut.
	minBarWidth = 10
)

// DiffStat returns a line for each file and a line of totals, as git diff --stat does. For no files it returns "".
func DiffStat(files []sandbox.FileStat) string {
	if len(files) == 0 {
		return ""
	}
	var pathWidth, countWidth, mostLines int
	for _, file := range files {
		pathWidth = max(pathWidth, utf8.RuneCountInString(file.Path))
		countWidth = max(countWidth, len(statCount(file)))
		mostLines = max(mostLines, file.Insertions+file.Deletions)
	}
	barWidth := max(minBarWidth, statWidth-pathWidth-countWidth-len("  |   "))

	var text strings.Builder
	for _, file := range files {
		line := fmt.Sprintf(" %-*s | %*s %s", pathWidth, file.Path, countWidth, statCount(file),
			statBar(file, barWidth, mostLines))
		text.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return text.String() + statTotals(files)
}

func statCount(file sandbox.FileStat) string {
	if file.Binary {
		return "Bin"
	}
	return strconv.Itoa(file.Insertions + file.Deletions)
}

// statBar draws a sign for each line, or fewer in proportion if the longest bar would not fit.
func statBar(file sandbox.FileStat, width, mostLines int) string {
	if file.Binary {
		return fmt.Sprintf("%d -> %d bytes", file.OldSize, file.NewSize)
	}
	signs := func(sign string, lines int) string {
		if lines > 0 && mostLines > width {
			lines = max(1, lines*width/mostLines)
		}
		return strings.Repeat(sign, lines)
	}
	return signs("+", file.Insertions) + signs("-", file.Deletions)
}

func statTotals(files []sandbox.FileStat) string {
	var insertions, deletions int
	for _, file := range files {
		insertions += file.Insertions
		deletions += file.Deletions
	}
	totals := " " + countOf(len(files), "file") + " changed"
	if insertions > 0 || deletions == 0 {
		totals += ", " + countOf(insertions, "insertion") + "(+)"
	}
	if deletions > 0 || insertions == 0 {
		totals += ", " + countOf(deletions, "deletion") + "(-)"
	}
	return totals + "\n"
}

func countOf(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
