package chat

import (
	"sync"
	"time"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/starter"
)

const (
	// slowStep is how long a step runs before it is named.
	slowStep = time.Second
	// maxHeldSetupLines is how much of a script's output waits to be shown, should its step be slow or fail.
	maxHeldSetupLines = 100
)

// slowSteps shows the steps of one operation that take time or fail, with the output of their scripts. It writes
// plain lines, since the only line that can be redrawn is the one being typed.
type slowSteps struct {
	say   func(display.Style, string)
	setup display.Lines

	mu sync.Mutex
	// unnamed has a timer for each step that is running and has not been named, by its label.
	unnamed map[string]*time.Timer
	// showsSetup says that a script's output is shown as it comes. Until then, heldSetup has its last lines.
	showsSetup bool
	heldSetup  []string
}

func newSlowSteps(say func(display.Style, string)) *slowSteps {
	s := &slowSteps{say: say, unnamed: map[string]*time.Timer{}}
	s.setup.Each = s.addSetupLine
	return s
}

func (s *slowSteps) observer() starter.Observer {
	return starter.Observer{Step: s.update, Setup: &s.setup}
}

func (s *slowSteps) update(step starter.Step) {
	if step.Label == api.StepWaitingForAgent { // The agent's own output shows that.
		return
	}
	if step.Ended {
		s.setup.Flush()
	}
	if step.Failed {
		s.name(step.Label)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	timer := s.unnamed[step.Label]
	switch {
	case step.Ended && timer != nil:
		timer.Stop()
		delete(s.unnamed, step.Label)
	case !step.Ended && timer == nil && step.Detail == "": // A step's first report has no detail.
		s.unnamed[step.Label] = time.AfterFunc(slowStep, func() { s.name(step.Label) })
	}
	if step.Ended && runsScript(step.Label) {
		s.showsSetup = false
		s.heldSetup = nil
	}
}

func runsScript(label string) bool {
	return label == api.StepRunningSetup || label == api.StepRunningInstall
}

// name shows a step, unless it has ended or has been shown.
func (s *slowSteps) name(label string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unnamed[label] == nil {
		return
	}
	delete(s.unnamed, label)
	s.say(display.Dim, label)
	if runsScript(label) {
		s.showsSetup = true
		for _, line := range s.heldSetup {
			s.say(display.Dim, line)
		}
	}
}

func (s *slowSteps) addSetupLine(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	line = "  │ " + line
	if s.showsSetup {
		s.say(display.Dim, line)
		return
	}
	s.heldSetup = append(s.heldSetup, line)
	if len(s.heldSetup) > maxHeldSetupLines {
		s.heldSetup = s.heldSetup[1:]
	}
}

// stop keeps a step whose end was never reported from being named after its operation.
func (s *slowSteps) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.unnamed)
}
