package guest

import (
	"cmp"
	"strings"

	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// ending says how a turn ended that respawn did not end.
func (c *conversation) ending(t *turn, result acp.PromptResult, report workReport, err error) sandbox.Event {
	usage := sandbox.Usage{
		InputTokens: result.Usage.InputTokens, OutputTokens: result.Usage.OutputTokens,
		CachedTokens: result.Usage.CachedReadTokens, CacheWriteTokens: result.Usage.CachedWriteTokens,
	}
	reason := cmp.Or(sandbox.StopReason(result.StopReason), sandbox.EndTurn)
	end := sandbox.Event{Kind: sandbox.EventEnd, StopReason: reason, Usage: cmp.Or(usage, report.usage)}
	provider := clip(c.secrets.masks().String(strings.TrimSpace(report.failure)), 1500)
	switch {
	case c.diskFull(): // an agent may answer and save nothing
		end.Text = guestapi.ErrDiskFull.Error()
	case err != nil:
		end.Text = "the agent failed: " + t.agent.explain(err, c.secrets)
		if !strings.Contains(end.Text, provider) {
			end.Text += ": " + provider
		}
	case reason != sandbox.EndTurn:
		return end
	case report.failed:
		end.Text = "the agent failed: " + cmp.Or(provider, "it gave no reason")
	case t.agent.input.Launch.HidesFailures && !report.answered && !t.started.Withheld:
		end.Text = "the model gave no answer, as when it declines or its answer breaks off"
	default:
		return end
	}
	end.StopReason = sandbox.AgentFailed
	return end
}

// remember notes which session the agent has now, and what change says of it.
func (c *conversation) remember(a *agent, report workReport, change func(*guestapi.Session)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	session := &a.attachment.Session
	knew := session.Turn
	session.ID = cmp.Or(report.sessionID, session.ID)
	change(session)
	if session.Turn > knew {
		a.attachment.Reason = ""
	}
	_ = c.setStored(*session) // without it, the transcript makes up for this turn
}

// review replaces an agent that has failed, since it may fail every later prompt too. One that has
// jobs running gets a second chance.
func (c *conversation) review(a *agent, end sandbox.Event) {
	if end.StopReason != sandbox.AgentFailed {
		a.failures.Store(0)
		a.setParts(stillAlive(a.processes()[1:])) // it has done without the others
		return
	}
	if a.failures.Add(1) > 1 || !c.sound(a) || len(c.jobs(a)) == 0 {
		c.dismiss(a)
	}
}
