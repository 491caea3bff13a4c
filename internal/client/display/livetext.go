package display

import (
	"regexp"
	"unicode/utf8"
)

// LiveText is a writer that calls Each with text as it comes, made [Safe]. Unlike [Lines], it does not
// wait for the end of a line.
type LiveText struct {
	Each func(text string)
	// pending is an end of the text whose meaning depends on what comes next.
	pending []byte
}

// unfinishedCode matches the start of a CRLF, or of a cursor or colour code, at the end of a text.
var unfinishedCode = regexp.MustCompile(`(\r|\x1b(\[[0-9;?]{0,64})?)$`)

func (t *LiveText) Write(p []byte) (int, error) {
	t.pending = append(t.pending, p...)
	t.flushTo(finishedLength(t.pending))
	return len(p), nil
}

// finishedLength returns the length of a text without a code or a character that is cut off at its end.
func finishedLength(text []byte) int {
	if match := unfinishedCode.FindIndex(text); match != nil {
		return match[0]
	}
	for start := max(0, len(text)-utf8.UTFMax); start < len(text); start++ {
		if !utf8.FullRune(text[start:]) {
			return start
		}
	}
	return len(text)
}

// Flush passes on what has been held back.
func (t *LiveText) Flush() { t.flushTo(len(t.pending)) }

func (t *LiveText) flushTo(end int) {
	if text := Safe(string(t.pending[:end])); text != "" {
		t.Each(text)
	}
	t.pending = t.pending[end:]
}
