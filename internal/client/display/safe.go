package display

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

var cursorAndColourCodes = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)

// Safe returns text from a sandbox with nothing in it that a terminal would obey.
func Safe(text string) string {
	text = cursorAndColourCodes.ReplaceAllString(text, "")
	text = strings.ReplaceAll(text, "\r\n", "\n")
	return strings.Map(safeRune, text)
}

func safeRune(r rune) rune {
	switch {
	case r == '\r':
		return '\n'
	case r != '\n' && r != '\t' && unicode.IsControl(r):
		return unicode.ReplacementChar
	}
	return r
}

// SafeLine is [Safe] for text that must stay on one line.
func SafeLine(text string) string { return strings.Join(strings.Fields(Safe(text)), " ") }

// unescapedControls matches the control characters that encoding/json writes as they are.
var unescapedControls = regexp.MustCompile(`[\x7f-\x9f]`)

// JSON writes a value with every control character escaped.
func JSON[T any](w io.Writer, value T, indent string) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := w.Write(unescapedControls.ReplaceAllFunc(text.Bytes(), escapeForJSON))
	return err
}

func escapeForJSON(character []byte) []byte {
	r, _ := utf8.DecodeRune(character)
	return fmt.Appendf(nil, `\u%04x`, r)
}

// Lines is a writer that calls Each with every line that is written to it, made [Safe].
type Lines struct {
	Each func(line string)
	// pending is what has been written and not yet passed on.
	pending []byte
}

// maxLineBytes is the length past which a line that has not ended is passed on anyway.
const maxLineBytes = 16 << 10

func (l *Lines) Write(p []byte) (int, error) {
	l.pending = append(l.pending, p...)
	end := bytes.LastIndexByte(l.pending, '\n') + 1
	if len(l.pending)-end > maxLineBytes {
		end = len(l.pending)
	}
	l.flushTo(end)
	return len(p), nil
}

// Flush passes on a last line that has no end.
func (l *Lines) Flush() { l.flushTo(len(l.pending)) }

func (l *Lines) flushTo(end int) {
	for line := range strings.Lines(Safe(string(l.pending[:end]))) {
		l.Each(strings.TrimSuffix(line, "\n"))
	}
	l.pending = l.pending[end:]
}
