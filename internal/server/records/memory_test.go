package records_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

func TestAViewShowsTheMemoryThatAnAgentHasOrWillGet(t *testing.T) {
	t.Parallel()
	refused := records.LoadedAgent{Conversation: "main", Memory: sandbox.Bootstrap, Reason: "the agent refused"}
	for name, test := range map[string]struct {
		change func(*records.Sandbox, *records.Conversation)
		memory sandbox.Memory
		reason string
	}{
		"as in the last turn while its processes last": {
			change: func(r *records.Sandbox, _ *records.Conversation) { r.State = sandbox.Paused },
			memory: sandbox.Native,
		},
		"as loaded for the live turn": {
			change: func(_ *records.Sandbox, c *records.Conversation) { c.Sent = &records.SentTurn{Loaded: refused} },
			memory: sandbox.Bootstrap,
			reason: refused.Reason,
		},
		"as loaded by a restart": {
			change: func(r *records.Sandbox, _ *records.Conversation) {
				r.State = sandbox.Running
				r.Boot++
				r.Loaded = refused
			},
			memory: sandbox.Bootstrap,
			reason: refused.Reason,
		},
		"unloaded if a restart loaded no agent for it": {
			change: func(r *records.Sandbox, _ *records.Conversation) {
				r.State = sandbox.Running
				r.Boot++
			},
			memory: sandbox.Unloaded,
		},
		"unloaded once stopped, whatever was loaded before": {
			change: func(r *records.Sandbox, _ *records.Conversation) { r.Loaded = refused },
			memory: sandbox.Unloaded,
		},
		"fresh with no turns": {
			change: func(_ *records.Sandbox, c *records.Conversation) { c.Turns = 0 },
			memory: sandbox.Fresh,
		},
		"a bootstrap with no session": {
			change: func(_ *records.Sandbox, c *records.Conversation) { c.Session = records.SessionBlob{} },
			memory: sandbox.Bootstrap,
			reason: "there is no session blob for these turns",
		},
		"a bootstrap with another agent's session": {
			change: func(r *records.Sandbox, _ *records.Conversation) { r.Settings.Spec.Agent.Name = sandbox.Codex },
			memory: sandbox.Bootstrap,
			reason: "the session blob is claude's, not codex's",
		},
		"a bootstrap with a session that is behind": {
			change: func(_ *records.Sandbox, c *records.Conversation) { c.Turns++ },
			memory: sandbox.Bootstrap,
			reason: "the agent's own session ends at turn 2",
		},
	} {
		// Each case starts from a stopped sandbox whose two turns ran with native memory.
		record := records.Sandbox{State: sandbox.Stopped, Boot: 7}
		record.Settings.Spec.Agent.Name = sandbox.Claude
		conversation := records.Conversation{
			ID:         "main",
			Turns:      2,
			Boot:       7,
			LastLoaded: records.LoadedAgent{Memory: sandbox.Native},
			Session:    records.SessionBlob{Session: guestapi.Session{Agent: "claude", ID: "session", Turn: 2}},
		}
		test.change(&record, &conversation)

		shown := record.View([]records.Conversation{conversation}).Conversations[0]
		assert.Equal(t, test.memory, shown.Memory, name)
		assert.Equal(t, test.reason, shown.MemoryReason, name)
	}
}
