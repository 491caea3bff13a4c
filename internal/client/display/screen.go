// Package display writes to a person's terminal, or as plain lines where there is none.
package display

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/term"
)

var cursorAndColour = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)

// Safe returns text from a sandbox with nothing in it that a terminal would obey.
func Safe(text string) string {
	text = strings.ReplaceAll(cursorAndColour.ReplaceAllString(text, ""), "\r\n", "\n")
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return '\n'
		case r != '\n' && r != '\t' && unicode.IsControl(r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Line is [Safe] for text that must stay on one line.
func Line(text string) string { return strings.Join(strings.Fields(Safe(text)), " ") }

var unescaped = regexp.MustCompile(`[\x7f-\x9f]`)

// JSON writes a value, with the control characters that encoding/json lets through escaped too.
func JSON[T any](w io.Writer, value T, indent string) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := w.Write(unescaped.ReplaceAllFunc(text.Bytes(), func(r []byte) []byte { return fmt.Appendf(nil, `\u%04x`, bytes.Runes(r)[0]) }))
	return err
}

// Screen is somewhere to write, and what it can show.
type Screen struct {
	io.Writer
	// Width is 0 for what is no terminal.
	Width  int
	Colour bool
}

// NewScreen honours NO_COLOR and TERM=dumb.
func NewScreen(file *os.File) Screen {
	screen := Screen{Writer: file}
	if width, _, err := term.GetSize(int(file.Fd())); err == nil && os.Getenv("TERM") != "dumb" {
		screen.Width, screen.Colour = cmp.Or(width, 80), os.Getenv("NO_COLOR") == ""
	}
	return screen
}

// Style is a way to set text apart.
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

// Printf writes text that has been made safe. A screen that is gone has nobody to tell.
func (s Screen) Printf(format string, args ...any) { _, _ = fmt.Fprintf(s.Writer, format, args...) }

// Lines passes what is written to it on a line at a time, made safe.
type Lines struct {
	Each    func(line string)
	partial []byte
}

// maxLine is where a line that does not end is broken.
const maxLine = 16 << 10

func (l *Lines) Write(p []byte) (int, error) {
	l.partial = append(l.partial, p...)
	end := bytes.LastIndexByte(l.partial, '\n') + 1
	if len(l.partial)-end > maxLine {
		end = len(l.partial)
	}
	l.pass(end)
	return len(p), nil
}

// Flush passes on a last line that has no end.
func (l *Lines) Flush() { l.pass(len(l.partial)) }

func (l *Lines) pass(end int) {
	for line := range strings.Lines(Safe(string(l.partial[:end]))) {
		l.Each(strings.TrimSuffix(line, "\n"))
	}
	l.partial = l.partial[end:]
}
