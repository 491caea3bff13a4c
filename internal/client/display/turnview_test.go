package display_test

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// showTurn plays a turn whose setup and agent each take so long, on a clock that is not real.
func showTurn(t *testing.T, width int, takes time.Duration) (stdout, stderr string) {
	var messages, rest strings.Builder
	synctest.Test(t, func(*testing.T) {
		activity := display.Screen{Writer: &rest, Width: width}
		printer := &display.EventPrinter{Messages: display.Screen{Writer: &messages}, Activity: activity}
		view := display.NewTurnView(&display.Progress{Screen: activity}, printer)
		observer := view.Observer()
		step := func(label string, work func()) {
			observer.Step(starter.Step{Label: label})
			work()
			observer.Step(starter.Step{Label: label, Ended: true})
		}
		ticket := starter.Ticket{RequestID: "r1", WorkflowURL: "http://ui/r1"}
		observer.Admitted(ticket)
		step(api.StepStarting, func() {})
		step(api.StepRunningSetup, func() {
			_, _ = io.WriteString(observer.Setup, "early\n")
			time.Sleep(takes)
		})
		step(api.StepWaitingForAgent, func() {
			observer.Event(sandbox.Event{Kind: sandbox.EventPrompt})
			time.Sleep(takes)
			observer.Event(sandbox.Event{Kind: sandbox.EventMessage, Text: "Done."})
			usage := sandbox.Usage{InputTokens: 1, CachedTokens: 10, OutputTokens: 7}
			observer.Event(sandbox.Event{Kind: sandbox.EventEnd, StopReason: sandbox.EndTurn, Usage: usage})
		})
		step(api.StepCheckpointing, func() {})
		view.Stop()
		reply := starter.Reply{Turn: sandbox.Turn{Turn: 2, Memory: sandbox.Native}, Ticket: ticket}
		view.ShowClosingLine(sandbox.Ref{Sandbox: "web"}, reply)
	})
	return messages.String(), rest.String()
}

func TestAQuickTurnShowsTheAgentAndOneClosingLine(t *testing.T) {
	for _, width := range []int{0, 80} {
		stdout, stderr := showTurn(t, width, 300*time.Millisecond)
		require.Equal(t, "Done.\n", stdout)
		require.Equal(t, "Turn 2 of web/main, memory native, 11 tokens in and 7 out, 600ms: http://ui/r1\n", stderr)
	}
}

func TestAStepThatTakesTimeIsShownWithAllItsOutput(t *testing.T) {
	const closing = "Turn 2 of web/main, memory native, 11 tokens in and 7 out, 10s: http://ui/r1\n"
	_, piped := showTurn(t, 0, 5*time.Second)
	require.Equal(t, "Running setup\n  │ early\n"+closing, piped)

	const erase = "\r\x1b[K"
	_, drawn := showTurn(t, 80, 5*time.Second)
	require.Equal(t, "… Running setup"+erase+"  │ early\n… Running setup"+erase+"✓ Running setup 5s\n"+
		"… Waiting for the agent"+erase+closing, drawn)
}

func TestAWaitInTheQueueIsShownAtOnceAndNotDuringTheTurn(t *testing.T) {
	var shown strings.Builder
	view := display.NewTurnView(&display.Progress{Screen: display.Screen{Writer: &shown}}, &display.EventPrinter{})
	view.Observer().Step(starter.Step{Label: api.StepQueued})
	view.Stop()
	require.Equal(t, api.StepQueued+"\n", shown.String())
}
