package display

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/charmbracelet/x/ansi"

	"github.com/respawn/respawn/sandbox"
)

// These say how much of a tool's output, and of an edit, is shown.
const (
	maxOutputLines   = 5
	maxDiffLines     = 20
	diffContextLines = 2
)

// excerptLine is a line of what a tool call did. Its text is [Safe].
type excerptLine struct {
	style Style
	text  string
}

// printExcerpt writes the first lines under a tool call's title, and says how many are left out.
func (p *EventPrinter) printExcerpt(lines []excerptLine, limit int) {
	const margin = "  │ "
	for _, line := range lines[:min(len(lines), limit)] {
		row := margin + line.text
		if p.ShowEffects && p.Activity.IsTerminal() { // One long line could otherwise fill the screen.
			row = ansi.Truncate(margin+ExpandTabs(line.text), p.Activity.Width, "…")
		}
		p.printActivity(line.style, "", row)
	}
	if len(lines) > limit {
		p.printActivity(Dim, margin, fmt.Sprintf("… %d more lines", len(lines)-limit))
	}
}

// ExpandTabs replaces each tab with spaces, so that the width of a text can be measured.
func ExpandTabs(text string) string { return strings.ReplaceAll(text, "\t", "    ") }

func outputLines(output string) []excerptLine {
	var lines []excerptLine
	for line := range strings.Lines(Safe(withoutCodeFence(output))) {
		lines = append(lines, excerptLine{style: Dim, text: strings.TrimSuffix(line, "\n")})
	}
	return lines
}

var codeFence = regexp.MustCompile("(?s)^```\\w*\n(.*)```$")

// withoutCodeFence takes off the Markdown that some agents put around a tool's output.
func withoutCodeFence(output string) string {
	return strings.TrimSpace(codeFence.ReplaceAllString(strings.TrimSpace(output), "$1"))
}

// diffLines has no line numbers, since an edit's texts may be only a part of the file.
func diffLines(edit sandbox.Edit) []excerptLine {
	before, after := withFinalNewline(Safe(edit.Old)), withFinalNewline(Safe(edit.New))
	// This fails only for changes that do not fit the text, and these were made from it.
	diff, _ := udiff.ToUnifiedDiff("", "", before, udiff.Lines(before, after), diffContextLines)
	var lines []excerptLine
	for i, hunk := range diff.Hunks {
		if i > 0 {
			lines = append(lines, excerptLine{style: Dim, text: "⋮"})
		}
		for _, line := range hunk.Lines {
			lines = append(lines, diffLine(line))
		}
	}
	return lines
}

// withFinalNewline keeps a last line from differing only because another now follows it.
func withFinalNewline(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

func diffLine(line udiff.Line) excerptLine {
	text := strings.TrimSuffix(line.Content, "\n")
	switch line.Kind {
	case udiff.Insert:
		return excerptLine{style: Green, text: "+" + text}
	case udiff.Delete:
		return excerptLine{style: Red, text: "-" + text}
	default:
		return excerptLine{style: Dim, text: " " + text}
	}
}
