package records

import (
	"cmp"
	"fmt"
	"time"

	"github.com/respawn/respawn/sandbox"
)

// View returns what users see of a sandbox.
func (r Sandbox) View(conversations []Conversation) sandbox.Sandbox {
	view := sandbox.Sandbox{
		Name: r.Name, ID: r.ID, State: r.State, Error: r.Error,
		Generation: r.Current.Generation, Host: r.Current.Host, ContainerID: r.Current.ContainerID, Volumes: r.Current.Volumes(),
		Spec: r.Wanted().Spec, SettingsPending: r.Pending != nil, ApplyWith: r.ApplyWith(),
		Conversations: []sandbox.Conversation{}, Queue: []sandbox.Queued{}, CreatedAt: r.CreatedAt, ActiveAt: r.LastActive(conversations),
	}
	if r.Warning != "" {
		view.Warnings = append(view.Warnings, r.Warning)
	}
	if r.PendingFailed {
		view.Warnings = append(view.Warnings, "the pending settings failed when they were last tried, so only a restart or a reset applies them")
	}
	for _, c := range conversations {
		agent, model := c.AgentAndModel(r.Settings.Spec)
		loaded := r.memoryOf(c, agent)
		view.Conversations = append(view.Conversations, sandbox.Conversation{
			ID: c.ID, Name: c.Name, Title: c.Title, Parent: c.Parent, ForkedAt: c.ForkedAt, Agent: agent.String(), Model: model,
			ACPSessionID: loaded.ACPSessionID, CWD: cmp.Or(loaded.CWD, sandbox.ProjectDir), Turns: c.Turns, Live: c.Sent != nil,
			Memory: loaded.Memory, MemoryReason: loaded.Reason, CreatedAt: c.CreatedAt, UpdatedAt: c.UpdatedAt,
		})
	}
	return view
}

// LastActive is when the sandbox last had an operation or a turn.
func (r Sandbox) LastActive(conversations []Conversation) time.Time {
	last := r.ActiveAt
	for _, c := range conversations {
		if c.UpdatedAt.After(last) {
			last = c.UpdatedAt
		}
	}
	return last
}

// memoryOf prefers what was seen since the processes last started to what the blob promises.
func (r Sandbox) memoryOf(c Conversation, agent sandbox.Agent) LoadedAgent {
	live := r.State == sandbox.Running || r.State == sandbox.Paused
	switch {
	case c.Sent != nil:
		return c.Sent.Loaded
	case live && c.Boot == r.Boot && c.Last.Memory != "":
		return c.Last
	case live && r.Loaded.Conversation == c.ID:
		return r.Loaded
	case c.Turns == 0:
		return LoadedAgent{Memory: sandbox.Fresh}
	}
	loaded := LoadedAgent{ACPSessionID: c.Session.ID, CWD: c.Last.CWD, Memory: sandbox.Bootstrap}
	if loaded.Reason = c.Session.WhyNotNative(agent, c.Turns); loaded.Reason == "" {
		loaded.Memory = sandbox.Unloaded
	}
	return loaded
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
func BehindReason(knows int) string {
	if knows == 0 {
		return "the agent's own session has none of the turns"
	}
	return fmt.Sprintf("the agent's own session ends at turn %d", knows)
}
