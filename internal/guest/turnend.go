package guest

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/internal/guest/procs"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// requestCancel asks the agent to stop. It returns the turn's processes, which it lists first, while
// they still have their parent.
func (c *conversation) requestCancel(ctx context.Context, t *turn) []int {
	pids := c.turnProcesses(t)
	a := t.agent
	a.cancelled.Store(true)
	go func() { _ = a.conn.Cancel(ctx, a.acpSessionID) }() // an agent that does not read blocks the write
	return pids
}

// turnProcesses lists the agent's descendants that are not from before a turn.
func (c *conversation) turnProcesses(t *turn) []int {
	return slices.DeleteFunc(c.descendants(t.agent), func(pid int) bool { return slices.Contains(t.earlierPIDs, pid) })
}

// endTurnProcesses ends the processes that requestCancel listed, and any that the turn has started
// since. It ends the agent too, since some of them may be its helpers.
func (c *conversation) endTurnProcesses(t *turn, listedEarlier []int) {
	pids := slices.Concat(listedEarlier, c.turnProcesses(t))
	c.stopAgent(t.agent, pids...)
	procs.End(func() []int { return stillAlive(pids) }, time.Second)
}

// closeTurn takes nothing more into a turn. What the agent does from here on is a turn of its own.
func (c *conversation) closeTurn(t *turn) turnReport {
	t.closeSteering()
	a := t.agent
	a.listenerMu.Lock()
	defer a.listenerMu.Unlock()
	a.listener = nil
	if a.input.Launch.Wakes && !a.cancelled.Load() {
		a.listener = func(update acp.Update) { c.beginOwnTurn(a, update) }
	}
	return a.activity.takeReport()
}

// endEvent returns the last event of a turn, from the agent's answer to the prompt or from err. For a
// turn that respawn has stopped, the caller replaces the reason.
func (c *conversation) endEvent(t *turn, result acp.PromptResult, report turnReport, err error) sandbox.Event {
	usage := sandbox.Usage{
		InputTokens:      result.Usage.InputTokens,
		OutputTokens:     result.Usage.OutputTokens,
		CachedTokens:     result.Usage.CachedReadTokens,
		CacheWriteTokens: result.Usage.CachedWriteTokens,
	}
	end := sandbox.Event{
		Kind:       sandbox.EventEnd,
		StopReason: cmp.Or(sandbox.StopReason(result.StopReason), sandbox.EndTurn),
		Usage:      cmp.Or(usage, report.usage),
	}
	end.Usage.CostUSD = report.costUSD
	if failure := c.describeFailure(t, end.StopReason, report, err); failure != "" {
		end.StopReason = sandbox.AgentFailed
		end.Text = failure
	}
	return end
}

// describeFailure says why a turn has failed, or returns "" if it has not.
func (c *conversation) describeFailure(t *turn, reason sandbox.StopReason, report turnReport, err error) string {
	secrets := c.server.secrets
	providerMessage := secrets.maskAndTruncate(strings.TrimSpace(report.failure), maxErrorShown)
	switch {
	case c.server.diskFull(): // an agent may then answer as usual, and save nothing
		return guestapi.ErrDiskFull.Error()
	case err != nil:
		failure := "the agent failed: " + t.agent.explainFailure(err, secrets)
		if !strings.Contains(failure, providerMessage) {
			failure += ": " + providerMessage
		}
		return failure
	case reason != sandbox.EndTurn: // the agent has given a reason of its own
		return ""
	case report.failed:
		return "the agent failed: " + cmp.Or(providerMessage, "it gave no reason")
	case t.agent.input.Launch.HidesFailures && !report.answered && !t.isSlashCommand():
		return "the model gave no answer, as when it declines or its answer breaks off"
	default:
		return ""
	}
}
