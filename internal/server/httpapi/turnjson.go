package httpapi

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"unicode/utf8"

	"github.com/respawn/respawn/internal/server/service"
	"github.com/respawn/respawn/sandbox"
)

// turnWriter writes turns as the JSON of [sandbox.Turn.WithEvents], holding one piece of text at a time.
type turnWriter struct {
	// out keeps its first error, so it is enough to check the last write of a series.
	out     *bufio.Writer
	encoded bytes.Buffer
	text    *bufio.Reader
}

func newTurnWriter(out *bufio.Writer) *turnWriter {
	return &turnWriter{out: out, text: bufio.NewReaderSize(nil, 32<<10)}
}

// turnHead is a turn without the fields that may be long. Its own field, which is never set, hides the reply.
type turnHead struct {
	sandbox.Turn
	Reply string `json:"reply,omitempty"`
}

func (w *turnWriter) writeTurn(turn sandbox.Turn, events service.Transcript) (err error) {
	head := turnHead{Turn: turn}
	head.Events = nil
	if head.Prompt, err = events.Prompt(); err != nil {
		return err
	}
	if err := writeTrimmed(w, head, "", "}"); err != nil {
		return err
	}
	w.writeRaw(`,"reply":"`)
	if err := w.writeReply(events); err != nil {
		return err
	}
	w.writeRaw(`","events":[`)
	if err := w.writeEvents(events); err != nil {
		return err
	}
	_, err = w.out.WriteString("]}")
	return err
}

func (w *turnWriter) writeReply(events service.Transcript) error {
	separator := ""
	return events.EachText(sandbox.EventMessage, func(text *io.SectionReader) error {
		w.writeRaw(separator)
		separator = `\n\n`
		return w.writeEscaped(text)
	})
}

func (w *turnWriter) writeEvents(events service.Transcript) error {
	separator := ""
	return events.Each(func(event sandbox.Event, text *io.SectionReader) error {
		w.writeRaw(separator)
		separator = ","
		if text.Size() == 0 {
			return writeTrimmed(w, event, "", "")
		}
		if err := writeTrimmed(w, event, "", "}"); err != nil {
			return err
		}
		w.writeRaw(`,"text":"`)
		err := w.writeEscaped(text)
		w.writeRaw(`"}`)
		return err
	})
}

// writeEscaped writes text as the content of a JSON string, in pieces that end between characters.
func (w *turnWriter) writeEscaped(text *io.SectionReader) error {
	w.text.Reset(text)
	for left := text.Size(); left > 0; {
		piece, err := w.text.Peek(int(min(left, int64(w.text.Size()))))
		if err != nil {
			return err
		}
		if int64(len(piece)) < left {
			piece = withoutLastCharacter(piece)
		}
		if err := writeTrimmed(w, string(piece), `"`, `"`); err != nil {
			return err
		}
		_, _ = w.text.Discard(len(piece)) // What was peeked at can be discarded.
		left -= int64(len(piece))
	}
	return nil
}

// withoutLastCharacter drops the last character of a long piece of UTF-8, since it may be cut short.
func withoutLastCharacter(piece []byte) []byte {
	end := len(piece) - 1
	for end > len(piece)-utf8.UTFMax && !utf8.RuneStart(piece[end]) {
		end--
	}
	return piece[:end]
}

func (w *turnWriter) writeRaw(text string) { _, _ = w.out.WriteString(text) }

// writeTrimmed writes a value's JSON without a prefix and a suffix that it is known to have.
func writeTrimmed[T turnHead | sandbox.Event | string](w *turnWriter, value T, prefix, suffix string) error {
	w.encoded.Reset()
	encoder := json.NewEncoder(&w.encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	line := w.encoded.Bytes()
	_, err := w.out.Write(line[len(prefix) : len(line)-len(suffix)-len("\n")])
	return err
}
