package display

import (
	"cmp"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/starter"
)

// Progress shows an operation's steps: on a terminal as a status line that changes, and elsewhere as plain lines.
type Progress struct {
	Screen
	// HideRoutineSteps has a routine step leave no line behind on a terminal. See [IsRoutineStep].
	HideRoutineSteps bool
	// Ticket is set once the request is admitted.
	Ticket starter.Ticket
	// ShowedSetup says that output of setup.sh has been written.
	ShowedSetup bool

	setupOutput Lines
	// statusLine names the step that is running, and statusDrawn says that it is on the screen now.
	statusLine  string
	statusDrawn bool
	// startedAt has the time at which each step began, by its label.
	startedAt    map[string]time.Time
	lastDetailAt time.Time
}

// detailInterval is the least time between two lines of detail on a screen that is not a terminal.
const detailInterval = 3 * time.Second

// IsRoutineStep reports whether a step is one that any turn may have.
func IsRoutineStep(label string) bool {
	switch label {
	case api.StepLoadingConversation, api.StepWaitingForAgent, api.StepCheckpointing, api.StepEndingTurn:
		return true
	}
	return false
}

// Observer returns the observer through which an operation feeds the display.
func (p *Progress) Observer() starter.Observer {
	p.begin()
	return starter.Observer{
		Admitted: p.showTicket,
		Started:  p.showTicket,
		Step:     p.showStep,
		Setup:    &p.setupOutput,
	}
}

func (p *Progress) begin() {
	p.startedAt = map[string]time.Time{}
	p.setupOutput.Each = func(line string) {
		p.ShowedSetup = true
		p.printAboveStatus(p.Paint(Dim, "  │ "+line))
	}
}

func (p *Progress) showTicket(ticket starter.Ticket) {
	p.Ticket = ticket
	p.printAboveStatus(p.Paint(Dim, "Workflow: "+linkTo(ticket)))
}

// linkTo returns a request's page in Temporal's UI, or its workflow's id where there is no UI.
func linkTo(ticket starter.Ticket) string { return cmp.Or(ticket.WorkflowURL, ticket.WorkflowID) }

func (p *Progress) showStep(step starter.Step) {
	if step.Ended {
		p.setupOutput.Flush()
	}
	switch {
	case !p.IsTerminal():
		p.showPlainStep(step)
	case step.Ended:
		p.showEndedStep(step)
	default:
		p.showRunningStep(step)
	}
}

func (p *Progress) showPlainStep(step starter.Step) {
	switch {
	case step.Detail != "":
		if time.Since(p.lastDetailAt) > detailInterval {
			p.lastDetailAt = time.Now()
			p.Printf("  %s\n", SafeLine(step.Detail))
		}
	case !step.Ended:
		p.Printf("%s\n", step.Label)
	}
}

func (p *Progress) showRunningStep(step starter.Step) {
	if step.Detail == "" { // A step's first report has no detail.
		p.startedAt[step.Label] = time.Now()
	}
	p.eraseStatus()
	p.statusLine = strings.TrimSuffix("… "+step.Label+": "+SafeLine(step.Detail), ": ")
	p.drawStatus()
}

func (p *Progress) showEndedStep(step starter.Step) {
	// Steps may overlap, so the status line may be that of another step, which is still running.
	if strings.HasPrefix(p.statusLine+":", "… "+step.Label+":") {
		p.Clear()
	}
	if p.HideRoutineSteps && IsRoutineStep(step.Label) {
		return
	}
	mark := p.Paint(Green, "✓")
	if step.Failed {
		mark = p.Paint(Red, "✗")
	}
	took := time.Since(p.startedAt[step.Label]).Round(10 * time.Millisecond)
	p.printAboveStatus(mark + " " + step.Label + " " + p.Paint(Dim, took.String()))
}

// Clear removes the line of the step that is running.
func (p *Progress) Clear() {
	p.eraseStatus()
	p.statusLine = ""
}

func (p *Progress) printAboveStatus(line string) {
	p.eraseStatus()
	p.Printf("%s\n", line)
	p.drawStatus()
}

func (p *Progress) drawStatus() {
	p.statusDrawn = p.statusLine != ""
	if p.statusDrawn {
		p.Printf("%s", ansi.Truncate(p.statusLine, p.Width-1, "…"))
	}
}

func (p *Progress) eraseStatus() {
	if p.statusDrawn {
		p.Printf("\r\x1b[K")
		p.statusDrawn = false
	}
}
