package records

import (
	"cmp"

	"github.com/respawn/respawn/sandbox"
)

// View returns what users see of a sandbox.
func (r Sandbox) View(conversations []Conversation) sandbox.Sandbox {
	view := sandbox.Sandbox{
		Name:     r.Name,
		ID:       r.ID,
		State:    r.State,
		Owner:    r.Owner.String(),
		Error:    r.Error,
		Warnings: r.warnings(),

		Generation:  r.Current.Generation,
		Host:        r.Current.Host,
		ContainerID: r.Current.ContainerID,
		Volumes:     r.Current.Volumes(),

		Spec:            r.Wanted().Spec,
		SettingsPending: r.Pending != nil,
		ApplyWith:       r.ApplyWith(),
		ActiveEgress:    r.Settings.Spec.Egress,

		// These are not nil, so that JSON has an empty list and not null.
		Conversations: []sandbox.Conversation{},
		Queue:         []sandbox.Queued{},

		Usage:     r.usageOf(conversations),
		CreatedAt: r.CreatedAt,
		ActiveAt:  r.LastActive(conversations),
	}
	if !r.MadeBy.IsZero() {
		view.MadeBy = &r.MadeBy.Trial
	}
	for _, c := range conversations {
		view.Conversations = append(view.Conversations, r.ConversationView(c))
	}
	return view
}

func (r Sandbox) warnings() []string {
	var warnings []string
	if r.Warning != "" {
		warnings = append(warnings, r.Warning)
	}
	if r.PendingFailed {
		warnings = append(warnings,
			"the pending settings failed when they were last tried, so only a restart or a reset applies them")
	}
	return warnings
}

// ConversationView returns what users see of one of the sandbox's conversations.
func (r Sandbox) ConversationView(c Conversation) sandbox.Conversation {
	agent, model := c.AgentAndModel(r.Settings.Spec)
	loaded := r.memoryOf(c, agent)
	activity, failure := c.activity()
	return sandbox.Conversation{
		ID:           c.ID,
		Name:         c.Name,
		Title:        c.Title,
		Parent:       c.Parent,
		ForkedAt:     c.ForkedAt,
		FormerName:   c.FormerName,
		Agent:        agent.String(),
		Model:        model,
		ACPSessionID: loaded.ACPSessionID,
		CWD:          cmp.Or(loaded.CWD, sandbox.ProjectDir),
		Turns:        c.Turns,
		Live:         c.Sent != nil,
		Memory:       loaded.Memory,
		MemoryReason: loaded.Reason,
		CreatedAt:    c.CreatedAt,
		UpdatedAt:    c.UpdatedAt,
		Activity:     activity,
		Error:        failure,
		LastTurn:     c.lastTurn(),
		LiveTurn:     c.liveTurn(),
		Usage:        c.Summary.Spent.total(),
	}
}
