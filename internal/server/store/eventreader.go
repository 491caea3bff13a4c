package store

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/respawn/respawn/sandbox"
)

// eventReader reads a transcript's lines of JSON. It never holds the whole of an event's text, since
// a fork may have stored a message as long as a turn in one line.
type eventReader struct {
	lines *bufio.Reader
	line  []byte
}

// textStart matches a line up to the first byte of its text.
var textStart = regexp.MustCompile(`^\{"seq":\d+,"kind":"\w+","text":"`)

// next returns the next event without its text, which it writes to text. After the last it returns [io.EOF].
func (r *eventReader) next(text io.Writer) (sandbox.Event, error) {
	var event sandbox.Event
	if err := r.readLine(text); err != nil {
		return event, err
	}
	if err := json.Unmarshal(r.line, &event); err != nil {
		return event, errDamagedEvent
	}
	_, err := io.WriteString(text, event.Text)
	event.Text = ""
	return event, err
}

var errDamagedEvent = fmt.Errorf("an event of the transcript is %w", ErrDamaged)

// readLine reads a line into r.line. Each time that a long line fills the buffer, the part of the event's
// text that has been read is taken out of the line and written to text.
func (r *eventReader) readLine(text io.Writer) error {
	r.line = r.line[:0]
	for {
		part, err := r.lines.ReadSlice('\n')
		r.line = append(r.line, part...)
		if errors.Is(err, io.EOF) && len(r.line) > 0 {
			return nil
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
		if err := r.moveText(text); err != nil {
			return err
		}
	}
}

// moveText takes the text that has been read so far out of the line, and writes it.
func (r *eventReader) moveText(text io.Writer) error {
	start := len(textStart.Find(r.line))
	if start == 0 {
		return nil
	}
	end := start + wholeCharacters(r.line[start:])
	quoted := slices.Concat([]byte(`"`), r.line[start:end], []byte(`"`))
	var piece string
	if err := json.Unmarshal(quoted, &piece); err != nil {
		return errDamagedEvent
	}
	r.line = slices.Delete(r.line, start, end)
	_, err := io.WriteString(text, piece)
	return err
}

// wholeCharacters returns how many bytes of a JSON string's content come before its closing quote, or
// before a character that may be cut short. encoding/json writes no character as two escapes.
func wholeCharacters(content []byte) int {
	const longestEscape = len(`\u0000`)
	n := 0
	for n+longestEscape <= len(content) && content[n] != '"' {
		switch {
		case content[n] != '\\':
			_, size := utf8.DecodeRune(content[n:])
			n += size
		case content[n+1] == 'u':
			n += longestEscape
		default:
			n += len(`\n`)
		}
	}
	return n
}
