package transcript

import "strings"

const maxTitle = 60

// Title returns a line short enough for a list, or for Temporal's UI.
func Title(prompt string) string { return firstWords(prompt, maxTitle) }

// firstWords returns the start of a text as one line.
func firstWords(text string, limit int) string {
	// A text can be very long, so only its start is split into words.
	start, _ := truncate(text, 4*limit)
	line := strings.Join(strings.Fields(start), " ")
	if short, wasCut := truncate(line, limit); wasCut {
		return short + "…"
	}
	return line
}
