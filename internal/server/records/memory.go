package records

import (
	"fmt"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// LoadedAgent says which session a conversation's agent was started on, and what memory that gave it.
type LoadedAgent struct {
	Conversation string         `json:"conversation"`
	Name         string         `json:"name,omitempty"`
	ACPSessionID string         `json:"acp_session_id"`
	CWD          string         `json:"cwd"`
	Memory       sandbox.Memory `json:"memory"`
	Reason       string         `json:"reason,omitempty"`
}

// SessionBlob is the agent's own session files, as of the last turn that they cover.
type SessionBlob struct {
	guestapi.Session
	Layers checkpoint.Snapshot `json:"layers"`
}

// memoryOf returns the memory to show for a conversation. If its agent has been loaded since the
// processes last started, that is the memory it got. Otherwise it is what the session blob promises.
func (r Sandbox) memoryOf(c Conversation, agent sandbox.Agent) LoadedAgent {
	hasProcesses := r.State == sandbox.Running || r.State == sandbox.Paused
	switch {
	case c.Sent != nil:
		return c.Sent.Loaded
	case hasProcesses && c.Boot == r.Boot && c.LastLoaded.Memory != "":
		return c.LastLoaded
	case hasProcesses && r.Loaded.Conversation == c.ID:
		return r.Loaded
	case c.Turns == 0:
		return LoadedAgent{Memory: sandbox.Fresh}
	}
	expected := LoadedAgent{
		ACPSessionID: c.Session.ID,
		CWD:          c.LastLoaded.CWD,
		Memory:       sandbox.Unloaded,
		Reason:       c.Session.WhyNotNative(agent, c.Turns),
	}
	if expected.Reason != "" {
		expected.Memory = sandbox.Bootstrap
	}
	return expected
}

// WhyNotNative says why the blob cannot give an agent native memory of so many turns, or "".
func (b SessionBlob) WhyNotNative(agent sandbox.Agent, turns int) string {
	switch {
	case b.ID == "":
		return "there is no session blob for these turns"
	case b.Agent != agent.String():
		return fmt.Sprintf("the session blob is %s's, not %s's", b.Agent, agent)
	case b.Turn < turns:
		return BehindReason(b.Turn)
	}
	return ""
}

// BehindReason is the reason for a bootstrap when a session knows only its first turns.
func BehindReason(knownTurns int) string {
	if knownTurns == 0 {
		return "the agent's own session has none of the turns"
	}
	return fmt.Sprintf("the agent's own session ends at turn %d", knownTurns)
}
