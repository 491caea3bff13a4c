package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/docker/go-units"
	"golang.org/x/term"

	"github.com/respawn/respawn/internal/client/display"
)

// show prints a result as JSON if that was asked for, and otherwise calls printPlain.
func show[T any](a *app, result T, printPlain func()) error {
	if a.json {
		return display.JSON(a.stdout, result, "  ")
	}
	printPlain()
	return nil
}

// showOnlyAsJSON is [show] for a command that has nothing more to print without --json.
func showOnlyAsJSON[T any](a *app, result T) error { return show(a, result, func() {}) }

// showText prints what write writes, with nothing in it that a terminal would obey. With --json, it prints an object
// that has the text in one field.
func (a *app) showText(field string, write func(io.Writer) error) error {
	if a.json {
		var text strings.Builder
		if err := write(&text); err != nil {
			return err
		}
		return display.JSON(a.stdout, map[string]string{field: text.String()}, "  ")
	}
	lines := &display.Lines{Each: func(line string) { a.stdout.Printf("%s\n", line) }}
	defer lines.Flush()
	return write(lines)
}

// showExactText is [app.showText] for text that another program may need byte for byte. It goes unchanged to a file
// or a pipe.
func (a *app) showExactText(field string, write func(io.Writer) error) error {
	if a.json || isTerminal(os.Stdout) {
		return a.showText(field, write)
	}
	return write(a.stdout)
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func (a *app) printError(err error) {
	a.stderr.Printf("%s %s\n", a.stderr.Paint(display.Red, "Error:"), display.Safe(err.Error()))
}

// printTable prints rows in aligned columns. It makes the cells safe, in place.
func (a *app) printTable(rows [][]string) {
	// Nothing here can fail to write, since all goes to a strings.Builder.
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	toSpaces := strings.NewReplacer("\n", " ", "\t", " ")
	for _, row := range rows {
		for i, cell := range row {
			row[i] = toSpaces.Replace(display.Safe(cell))
		}
		_, _ = fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush()
	for line := range strings.Lines(text.String()) {
		a.stdout.Printf("%s\n", strings.TrimRight(line, " \n"))
	}
}

func ago(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return strings.ToLower(units.HumanDuration(time.Since(t))) + " ago"
}
