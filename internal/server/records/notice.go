package records

import (
	"slices"
)

// Notice is something to tell each agent in its next prompt.
type Notice struct {
	Epoch int64  `json:"epoch"`
	Text  string `json:"text"`
	// Unseen says that no user waited for the operation, so the next prompt's result has the text too.
	Unseen bool `json:"unseen,omitempty"`
}

// UntoldNotices returns what a conversation's agent has yet to be told, each text once.
func (r Sandbox) UntoldNotices(c Conversation) []string {
	var untold []string
	if c.Notice != "" {
		untold = append(untold, c.Notice)
	}
	if c.Turns == 0 {
		// An agent that has had no turn remembers nothing that the sandbox's notices would correct.
		return untold
	}
	for _, notice := range r.Notices {
		if notice.Epoch > c.ToldThrough && !slices.Contains(untold, notice.Text) {
			untold = append(untold, notice.Text)
		}
	}
	return untold
}
