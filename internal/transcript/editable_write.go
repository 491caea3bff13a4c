package transcript

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/respawn/respawn/sandbox"
)

// Instructions start a thread in the form that [Parse] reads.
const Instructions = `# Change or delete any block, or whole turns. A block runs from its "@@" line to the next.
# The kinds are user, agent and tool. A new turn starts with "@@ turn". Start a line of text that
# begins with "@@" with a backslash. The agent keeps its own memory up to the first changed turn.
`

// Events calls visit with each event of a turn, folded as by [sandbox.Fold]. An event's text is passed beside it,
// since it may be too long to hold in memory.
type Events func(visit func(event sandbox.Event, text *io.SectionReader) error) error

// WriteTurn writes a turn in the form that [Parse] reads.
func WriteTurn(out *bufio.Writer, number int, events Events) error {
	if _, err := fmt.Fprintf(out, "\n@@ turn %d\n", number); err != nil {
		return err
	}
	return eachBlock(events, func(event sandbox.Event, text *io.SectionReader) error {
		if _, err := fmt.Fprintf(out, "@@ %s\n", headerNames[blockKinds[event.Kind]]); err != nil {
			return err
		}
		escaper := &headerEscaper{out: out}
		if err := copyNormalized(escaper, blockText(event, text)); err != nil {
			return err
		}
		return escaper.WriteByte('\n')
	})
}

// blockKinds has the kind of block for each kind of event that can be edited.
var blockKinds = map[sandbox.EventKind]sandbox.EventKind{
	sandbox.EventPrompt:  sandbox.EventPrompt,
	sandbox.EventSteer:   sandbox.EventPrompt,
	sandbox.EventMessage: sandbox.EventMessage,
	sandbox.EventTool:    sandbox.EventTool,
}

// eachBlock visits the events that can be edited and are not blank.
func eachBlock(events Events, visit func(event sandbox.Event, text *io.SectionReader) error) error {
	return events(func(event sandbox.Event, text *io.SectionReader) error {
		if blockKinds[event.Kind] == "" {
			return nil
		}
		blank, err := isBlank(blockText(event, text))
		if err != nil || blank {
			return err
		}
		return visit(event, text)
	})
}

// blockText returns a new reader of what an event's block shows, before it is normalized.
func blockText(event sandbox.Event, text *io.SectionReader) *bufio.Reader {
	if event.Kind == sandbox.EventTool {
		return bufio.NewReader(strings.NewReader(toolText(event.Tool)))
	}
	if len(event.Files) > 0 {
		// A prompt with only files shows their names, so that it can be kept or deleted like any other.
		if blank, err := isBlank(fromStart(text)); err == nil && blank {
			return bufio.NewReader(strings.NewReader(nameFiles(event.Files)))
		}
	}
	return fromStart(text)
}

func fromStart(text *io.SectionReader) *bufio.Reader {
	return bufio.NewReader(io.NewSectionReader(text, 0, text.Size()))
}

func nameFiles(files []sandbox.FileInfo) string {
	var names strings.Builder
	for _, file := range files {
		fmt.Fprintf(&names, "[Attached: %s]\n", file)
	}
	return names.String()
}

func isBlank(text *bufio.Reader) (bool, error) {
	for {
		r, _, err := text.ReadRune()
		if errors.Is(err, io.EOF) {
			return true, nil
		}
		if err != nil || (r != 0 && !unicode.IsSpace(r)) {
			return false, err
		}
	}
}

// copyNormalized copies text without NUL bytes, with "\n" for every line end, and with none at either end.
func copyNormalized(out io.ByteWriter, text *bufio.Reader) error {
	var previous byte
	hasWritten := false
	// Line ends are held until more text follows, so that those at the end are never written.
	heldLineEnds := 0
	for {
		c, err := text.ReadByte()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case c == 0:
			continue
		case c == '\r' || c == '\n':
			endsCRLF := previous == '\r' && c == '\n'
			if hasWritten && !endsCRLF {
				heldLineEnds++
			}
		default:
			for ; heldLineEnds > 0; heldLineEnds-- {
				if err := out.WriteByte('\n'); err != nil {
					return err
				}
			}
			if err := out.WriteByte(c); err != nil {
				return err
			}
			hasWritten = true
		}
		previous = c
	}
}

// headerEscaper adds a backslash to each line that starts with "@@", or with backslashes and then "@@".
// What is written to it must end in a line end.
type headerEscaper struct {
	// out keeps its first error, so it is enough to check the last write of a series.
	out *bufio.Writer
	// inText says that the line can no longer be taken for a header.
	inText bool
	// heldSign says that the last byte was an "@" that may start a header, and is yet to be written.
	heldSign bool
}

func (e *headerEscaper) WriteByte(c byte) error {
	if e.heldSign {
		if c == '@' {
			_ = e.out.WriteByte('\\')
		}
		_ = e.out.WriteByte('@')
		e.heldSign = false
		e.inText = true
	}
	switch {
	case c == '\n':
		e.inText = false
	case c == '@' && !e.inText:
		e.heldSign = true
		return nil
	case c != '\\':
		e.inText = true
	}
	return e.out.WriteByte(c)
}
