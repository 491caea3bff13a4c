package display

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// slowStep is how long a step of a turn runs before it is shown.
const slowStep = time.Second

// TurnView shows a prompt: what the agent says and does, respawn's own steps only once they have taken time, and one
// closing line. It is safe for concurrent use.
type TurnView struct {
	began time.Time

	// mu guards the fields below, and their screens.
	mu       sync.Mutex
	progress *Progress
	events   *EventPrinter
	// heldSteps are the steps that are running and have not been shown, by their labels.
	heldSteps map[string]*heldStep
	// heldSetup is the output of a script whose step is held.
	heldSetup   bytes.Buffer
	usage       sandbox.Usage
	ticketShown bool
	stopped     bool
}

type heldStep struct {
	began  time.Time
	detail string
	timer  *time.Timer
}

// NewTurnView returns the view of a prompt that is about to be sent.
func NewTurnView(progress *Progress, events *EventPrinter) *TurnView {
	progress.HideRoutineSteps = true
	progress.begin()
	return &TurnView{began: time.Now(), progress: progress, events: events, heldSteps: map[string]*heldStep{}}
}

// Observer returns the observer through which the prompt feeds the view.
func (v *TurnView) Observer() starter.Observer {
	return starter.Observer{
		Admitted: v.noteTicket,
		Started:  v.noteTicket,
		Step:     v.noteStep,
		Setup:    setupWriter{v},
		Event:    v.showEvent,
	}
}

func (v *TurnView) noteTicket(ticket starter.Ticket) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.progress.Ticket = ticket
}

func (v *TurnView) noteStep(step starter.Step) {
	v.mu.Lock()
	defer v.mu.Unlock()
	held, isHeld := v.heldSteps[step.Label]
	switch {
	case step.Label == api.StepQueued: // It is reported only once it has taken time, and its end never is.
		v.progress.showStep(step)
	case isHeld && step.Ended:
		v.release(step.Label)
		if runsScript(step.Label) {
			v.heldSetup.Reset() // If the script failed, the error quotes its output.
		}
	case isHeld:
		held.detail = step.Detail
	case !step.Ended && step.Detail == "":
		v.hold(step.Label)
	case !v.events.MidLine():
		v.progress.showStep(step)
	}
}

func runsScript(label string) bool {
	return label == api.StepRunningSetup || label == api.StepRunningInstall
}

func (v *TurnView) hold(label string) {
	held := &heldStep{began: time.Now()}
	held.timer = time.AfterFunc(slowStep, func() { v.showIfHeld(label, held) })
	v.heldSteps[label] = held
}

func (v *TurnView) release(label string) {
	if held, isHeld := v.heldSteps[label]; isHeld {
		held.timer.Stop()
		delete(v.heldSteps, label)
	}
}

func (v *TurnView) showIfHeld(label string, held *heldStep) {
	v.mu.Lock()
	defer v.mu.Unlock()
	// The agent's time is no step of respawn's. A terminal gets a sign of life, which leaves no line behind.
	isAgentsTime := label == api.StepWaitingForAgent && !v.progress.IsTerminal()
	if v.stopped || v.heldSteps[label] != held || isAgentsTime || v.events.MidLine() {
		return
	}
	v.release(label)
	v.progress.showStep(starter.Step{Label: label})
	v.progress.startedAt[label] = held.began
	if held.detail != "" {
		v.progress.showStep(starter.Step{Label: label, Detail: held.detail})
	}
	if runsScript(label) {
		_, _ = v.heldSetup.WriteTo(&v.progress.setupOutput) // Lines takes every write.
	}
}

// setupWriter takes the output of install.sh and setup.sh, which is shown if and when their step is.
type setupWriter struct{ view *TurnView }

func (w setupWriter) Write(output []byte) (int, error) {
	v := w.view
	v.mu.Lock()
	defer v.mu.Unlock()
	for label := range v.heldSteps {
		if runsScript(label) {
			return v.heldSetup.Write(output)
		}
	}
	return v.progress.setupOutput.Write(output)
}

func (v *TurnView) showEvent(event sandbox.Event) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if event.Kind == sandbox.EventEnd {
		// The closing line has the tokens, so the printer is not to give them a line of their own.
		v.usage = event.Usage
		event.Usage = sandbox.Usage{}
	}
	if event.Kind != sandbox.EventPrompt {
		v.release(api.StepWaitingForAgent)
		v.progress.Clear()
	}
	v.events.Show(event)
}

// ShowTicket shows the link and the request id, for a prompt that the user may want to come back to. It does so once,
// and only if the request was admitted.
func (v *TurnView) ShowTicket() {
	v.mu.Lock()
	defer v.mu.Unlock()
	ticket := v.progress.Ticket
	if v.ticketShown || ticket.RequestID == "" {
		return
	}
	v.ticketShown = true
	v.events.EndLine()
	line := fmt.Sprintf("Workflow: %s (request %s)", linkTo(ticket), ticket.RequestID)
	v.progress.printAboveStatus(v.progress.Paint(Dim, line))
}

// Stop ends the agent's last line, and shows no more steps.
func (v *TurnView) Stop() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.stopped = true
	v.progress.Clear()
	v.events.EndLine()
}

// ShowClosingLine sums a turn up. The line ends in the link, unless that has been shown.
func (v *TurnView) ShowClosingLine(ref sandbox.Ref, reply starter.Reply) {
	v.mu.Lock()
	defer v.mu.Unlock()
	parts := []string{fmt.Sprintf("Turn %d of %s", reply.Turn.Turn, ref), "memory " + string(reply.Memory)}
	if usage := cmp.Or(reply.Usage, v.usage); usage != (sandbox.Usage{}) {
		parts = append(parts, tokensInShort(usage))
	}
	parts = append(parts, time.Since(v.began).Round(100*time.Millisecond).String())
	line := strings.Join(parts, ", ")
	if !v.ticketShown {
		line += ": " + linkTo(reply.Ticket)
	}
	v.progress.printAboveStatus(v.progress.Paint(Dim, line))
}

// tokensInShort counts all that the model read as input, whether or not it came from the provider's cache.
func tokensInShort(usage sandbox.Usage) string {
	read := usage.InputTokens + usage.CachedTokens + usage.CacheWriteTokens
	return fmt.Sprintf("%d tokens in and %d out", read, usage.OutputTokens)
}
