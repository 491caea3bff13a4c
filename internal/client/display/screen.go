// Package display writes to a person's terminal, or as plain lines where there is none.
// It is part of the client, and dev's demo uses it too.
package display

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"
)

// Screen is somewhere to write, and what it can show.
type Screen struct {
	io.Writer
	// Width is the number of columns, or 0 if the screen is not a terminal.
	Width  int
	Colour bool
}

// defaultWidth is for a terminal that reports a width of 0.
const defaultWidth = 80

// NewScreen returns the screen that a file writes to. It honours NO_COLOR and TERM=dumb.
func NewScreen(file *os.File) Screen {
	width, _, err := term.GetSize(int(file.Fd()))
	if err != nil || os.Getenv("TERM") == "dumb" {
		return Screen{Writer: file}
	}
	return Screen{Writer: file, Width: cmp.Or(width, defaultWidth), Colour: os.Getenv("NO_COLOR") == ""}
}

// IsTerminal reports whether the screen can redraw a line.
func (s Screen) IsTerminal() bool { return s.Width > 0 }

// Style is a way to set text apart, as its ANSI code.
type Style string

// The styles.
const (
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// Paint returns text in a style, if the screen has colour.
func (s Screen) Paint(style Style, text string) string {
	if !s.Colour || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// Printf writes text as it is, so the caller must pass what comes from a sandbox through [Safe]. It drops a write
// error, since there is nowhere left to report one.
func (s Screen) Printf(format string, args ...any) { _, _ = fmt.Fprintf(s.Writer, format, args...) }

// Notices writes each notice as a note to the user.
func (s Screen) Notices(notices []string) {
	for _, notice := range notices {
		s.Printf("%s %s\n", s.Paint(Yellow, "Note:"), Safe(notice))
	}
}
