package transcript

import "strings"

const maxTitle = 60

// Title returns a line short enough for a list, or for Temporal's UI.
func Title(prompt string) string {
	// A prompt can be very long, so only its start is split into words.
	start, _ := truncate(prompt, 4*maxTitle)
	line := strings.Join(strings.Fields(start), " ")
	if short, wasCut := truncate(line, maxTitle); wasCut {
		return short + "…"
	}
	return line
}
