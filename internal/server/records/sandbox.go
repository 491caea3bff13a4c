package records

import (
	"slices"
	"time"

	"github.com/respawn/respawn/sandbox"
)

// Sandbox is one version of what is known of a sandbox.
type Sandbox struct {
	Stamp Stamp         `json:"stamp"`
	ID    string        `json:"id"`
	Name  string        `json:"name"`
	State sandbox.State `json:"state"`
	// Error says why the state is error, and Warning why the idle policy could not act.
	Error   string `json:"error,omitempty"`
	Warning string `json:"warning,omitempty"`

	Settings Settings  `json:"settings"`
	Pending  *Settings `json:"pending,omitempty"`
	// PendingFailed keeps a resume from applying settings that a restart or a reset has backed out of.
	PendingFailed bool `json:"pending_failed,omitempty"`

	Current Placement `json:"current"`
	// WorkspaceSince is the generation in which the workspace last started clean. A resume never
	// goes back to a checkpoint from before it.
	WorkspaceSince int `json:"workspace_since,omitempty"`
	// Boot is the epoch of the operation that last started the processes, and Loaded what it loaded.
	Boot   int64       `json:"boot,omitempty"`
	Loaded LoadedAgent `json:"loaded,omitzero"`
	// Notices are the latest changes that agents' memories do not show.
	Notices   []Notice `json:"notices,omitempty"`
	SetupRuns []string `json:"setup_runs,omitempty"`
	// Intent is the operation in flight.
	Intent    *Intent   `json:"intent,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	ActiveAt  time.Time `json:"active_at"`
}

// Intent is written before an operation touches anything, so that one that is terminated can be repaired.
type Intent struct {
	Operation string `json:"operation"`
	Request   string `json:"request"`
	// Making names all that the operation may create.
	Making Placement `json:"making"`
}

// LoadedAgent is how a conversation's agent came back.
type LoadedAgent struct {
	Conversation string         `json:"conversation"`
	Name         string         `json:"name,omitempty"`
	ACPSessionID string         `json:"acp_session_id"`
	CWD          string         `json:"cwd"`
	Memory       sandbox.Memory `json:"memory"`
	Reason       string         `json:"reason,omitempty"`
}

// Notice is something to tell each agent in its next prompt.
type Notice struct {
	Epoch int64  `json:"epoch"`
	Text  string `json:"text"`
	// Unseen says that no user waited for the operation, so the next prompt's result has the text too.
	Unseen bool `json:"unseen,omitempty"`
}

// UntoldNotices returns what a conversation's agent has yet to be told.
func (r Sandbox) UntoldNotices(c Conversation) (news []string) {
	if c.Notice != "" {
		news = append(news, c.Notice)
	}
	for _, notice := range r.Notices {
		if c.Turns > 0 && notice.Epoch > c.Told && !slices.Contains(news, notice.Text) {
			news = append(news, notice.Text)
		}
	}
	return news
}

// WasCreated reports whether the sandbox has had a container, as every one has once its creation has ended.
func (r Sandbox) WasCreated() bool { return r.Current.Generation > 0 }
