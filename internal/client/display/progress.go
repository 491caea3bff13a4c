package display

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/starter"
)

// Progress shows an operation's steps: on a terminal as a line that changes, and elsewhere as plain lines.
type Progress struct {
	Screen
	// Terse has [Routine] steps leave no line on a terminal.
	Terse bool
	// Ticket is set once the request is admitted.
	Ticket starter.Ticket
	// ShowedSetup says that output of setup.sh has been written.
	ShowedSetup bool

	setup  Lines
	live   string
	drawn  bool
	since  map[string]time.Time
	detail time.Time
}

// Routine reports whether a step is one that any turn may have.
func Routine(label string) bool {
	return slices.Contains([]string{api.StepLoadingConversation, api.StepWaitingForAgent, api.StepCheckpointing, api.StepEndingTurn}, label)
}

// Observer returns what feeds the display.
func (p *Progress) Observer() starter.Observer {
	p.since = map[string]time.Time{}
	p.setup.Each = func(line string) {
		p.ShowedSetup = true
		p.Say(p.Paint(Dim, "  │ "+line))
	}
	return starter.Observer{Admitted: p.admitted, Started: p.admitted, Step: p.step, Setup: &p.setup}
}

func (p *Progress) admitted(ticket starter.Ticket) {
	p.Ticket = ticket
	p.Say(p.Paint(Dim, "Workflow: "+cmp.Or(ticket.WorkflowURL, ticket.WorkflowID)))
}

func (p *Progress) step(step starter.Step) {
	if step.Ended {
		p.setup.Flush()
	}
	switch {
	case p.Width == 0 && step.Detail != "":
		if time.Since(p.detail) > 3*time.Second {
			p.detail = time.Now()
			p.Printf("  %s\n", Line(step.Detail))
		}
	case p.Width == 0:
		if !step.Ended {
			p.Printf("%s\n", step.Label)
		}
	case step.Ended:
		if strings.HasPrefix(p.live+":", "… "+step.Label+":") { // steps may overlap
			p.Clear()
		}
		if !p.Terse || !Routine(step.Label) {
			p.Say(p.mark(step) + " " + step.Label + " " + p.Paint(Dim, time.Since(p.since[step.Label]).Round(10*time.Millisecond).String()))
		}
	default:
		if step.Detail == "" {
			p.since[step.Label] = time.Now()
		}
		p.erase()
		p.live = strings.TrimSuffix("… "+step.Label+": "+Line(step.Detail), ": ")
		p.draw()
	}
}

func (p *Progress) mark(step starter.Step) string {
	if step.Failed {
		return p.Paint(Red, "✗")
	}
	return p.Paint(Green, "✓")
}

func (p *Progress) draw() {
	if p.drawn = p.live != ""; p.drawn {
		p.Printf("%s", ansi.Truncate(p.live, p.Width-1, "…"))
	}
}

func (p *Progress) erase() {
	if p.drawn {
		p.Printf("\r\x1b[K")
		p.drawn = false
	}
}

// Clear removes the line of the step that is running.
func (p *Progress) Clear() {
	p.erase()
	p.live = ""
}

// Say writes a line above that of the running step.
func (p *Progress) Say(line string) {
	p.erase()
	p.Printf("%s\n", line)
	p.draw()
}

// Notices writes what the user should be told.
func (s Screen) Notices(notices []string) {
	for _, notice := range notices {
		s.Printf("%s %s\n", s.Paint(Yellow, "Note:"), Safe(notice))
	}
}
