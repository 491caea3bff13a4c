package display

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/respawn/respawn/sandbox"
)

var stageStyles = map[sandbox.AttemptStage]Style{
	sandbox.AttemptStarting: Dim,
	sandbox.AttemptWaiting:  Dim,
	sandbox.AttemptWorking:  Yellow,
	sandbox.AttemptChecking: Yellow,
	sandbox.AttemptPassed:   Green,
	sandbox.AttemptFailed:   Red,
}

// AttemptsTable has a row for each attempt of a try.
func AttemptsTable(attempts []sandbox.Attempt) Table {
	table := Table{
		Headings: []string{"ATTEMPT", "AGENT", "STATE", "TURNS", "FILES", "LINES", "USAGE", "LAST WORDS"},
		Optional: []string{"TURNS", "USAGE", "LINES"},
	}
	for _, attempt := range attempts {
		files, lines := NoValue, NoValue
		if attempt.FilesChanged != nil {
			files = strconv.Itoa(*attempt.FilesChanged)
			lines = fmt.Sprintf("+%d/-%d", attempt.Insertions, attempt.Deletions)
		}
		table.Rows = append(table.Rows, []Cell{
			{Text: attempt.Sandbox},
			{Text: strings.TrimSuffix(attempt.Agent+":"+attempt.Model, ":")},
			{Text: string(attempt.Stage), Style: stageStyles[attempt.Stage]},
			{Text: strconv.Itoa(attempt.Turns)},
			{Text: files},
			{Text: lines},
			{Text: ShortUsage(attempt.Usage)},
			{Text: lastWordsOf(attempt)},
		})
	}
	return table
}

func lastWordsOf(attempt sandbox.Attempt) string {
	if attempt.Stage == sandbox.AttemptWaiting {
		return "no host has room yet"
	}
	failure, _, _ := strings.Cut(attempt.Error, "\n")
	return cmp.Or(failure, attempt.Preview)
}

// LiveAttempts shows attempts while they work: on a terminal as a table that changes, and elsewhere as a line for
// each new stage.
type LiveAttempts struct {
	Screen
	// drawnLines is the height of the table that is on a terminal now.
	drawnLines int
	stages     map[string]sandbox.AttemptStage
}

// Show takes the attempts as they are now.
func (l *LiveAttempts) Show(attempts []sandbox.Attempt) {
	if !l.IsTerminal() {
		l.showNewStages(attempts)
		return
	}
	// The table is written in one piece with the erasure of the last, so that it does not flicker.
	var frame strings.Builder
	buffered := l.Screen
	buffered.Writer = &frame
	l.erase(buffered)
	buffered.PrintTable(AttemptsTable(attempts))
	l.Printf("%s", frame.String())
	l.drawnLines = len(attempts) + 1
}

func (l *LiveAttempts) showNewStages(attempts []sandbox.Attempt) {
	if l.stages == nil {
		l.stages = map[string]sandbox.AttemptStage{}
	}
	for _, attempt := range attempts {
		if l.stages[attempt.Sandbox] != attempt.Stage {
			l.stages[attempt.Sandbox] = attempt.Stage
			l.Printf("%s\n", SafeLine(attempt.Sandbox+": "+string(attempt.Stage)))
		}
	}
}

// Clear removes the table from a terminal.
func (l *LiveAttempts) Clear() { l.erase(l.Screen) }

func (l *LiveAttempts) erase(screen Screen) {
	if l.drawnLines > 0 {
		screen.Printf("\r\x1b[%dA\x1b[J", l.drawnLines)
		l.drawnLines = 0
	}
}
