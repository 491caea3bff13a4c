package transcript

import (
	"strings"

	"github.com/respawn/respawn/sandbox"
)

const maxPreview = 160

// Preview finds the start of a turn's last message. That has the agent's conclusion or its question, where the first
// only says what it is about to do.
type Preview struct {
	start string
	// ended says that the agent has gone on to something else, so that the next piece starts another message.
	ended bool
}

// PreviewOf returns the preview of a turn whose events are in memory.
func PreviewOf(events []sandbox.Event) string {
	var preview Preview
	for _, event := range events {
		preview.Add(event)
	}
	return preview.String()
}

// Add takes the turn's next event.
func (p *Preview) Add(event sandbox.Event) {
	if event.Kind != sandbox.EventMessage {
		// News of an earlier tool call, which has no kind, may arrive in the middle of a message.
		isToolNews := event.Kind == sandbox.EventTool && event.Tool.Kind == "" && event.Tool.Title == ""
		p.ended = p.ended || !isToolNews
		return
	}
	if p.ended {
		if strings.TrimSpace(event.Text) == "" {
			return
		}
		*p = Preview{}
	}
	// More is kept than is shown, since spaces are folded.
	if len(p.start) < 4*maxPreview {
		piece, _ := truncate(event.Text, 4*maxPreview)
		p.start += piece
	}
}

// String returns one line, which is empty if the agent has said nothing.
func (p *Preview) String() string { return firstWords(p.start, maxPreview) }
