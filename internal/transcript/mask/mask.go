// Package mask hides the values of secrets in text. A masked value keeps its length, so offsets
// into a file, and JSON around the value, stay valid. The guest and the server share it.
package mask

import (
	"bytes"
	"encoding/json"
	"io"
	"regexp"
	"slices"
	"strings"
)

const (
	// MinLength is the shortest value that is masked. A shorter one would match ordinary text.
	MinLength = 8
	// minTokenLength is the shortest token inside a structured secret that is masked on its own.
	minTokenLength = 20
)

var tokenPattern = regexp.MustCompile(`[A-Za-z0-9+/_.=-]+`)

// Set is the byte strings to hide. The zero Set hides nothing, and a Set never changes.
type Set struct{ needles [][]byte }

// With returns a set that also hides values: as they are, as JSON writes them once and twice over,
// and, for a JSON document or a key of several lines, each long token alone.
func (s Set) With(values ...string) Set {
	needles := slices.Clone(s.needles)
	for _, value := range values {
		for _, form := range formsOf(value) {
			needles = append(needles, []byte(form))
		}
	}
	slices.SortFunc(needles, bytes.Compare)
	return Set{needles: slices.CompactFunc(needles, bytes.Equal)}
}

// formsOf returns the strings by which a value could show in text, or none if it is too short to mask.
func formsOf(value string) []string {
	value = strings.TrimSpace(value)
	if len(value) < MinLength {
		return nil
	}
	escaped := escapeJSON(value)
	forms := []string{value, escaped, escapeJSON(escaped)}
	if !strings.ContainsAny(value, "{\n") {
		return forms
	}
	for _, token := range tokenPattern.FindAllString(value, -1) {
		if len(token) >= minTokenLength {
			forms = append(forms, token)
		}
	}
	return forms
}

// escapeJSON returns a text as it stands between the quotes of a JSON string.
func escapeJSON(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // A string always encodes.
	return strings.TrimSuffix(strings.TrimPrefix(quoted.String(), `"`), "\"\n")
}

// String returns text with every value hidden.
func (s Set) String(text string) string {
	if len(s.needles) == 0 {
		return text
	}
	masked := []byte(text)
	s.hide(masked, []byte(text))
	return string(masked)
}

// hide overwrites in masked what matches in plain, so values that overlap are all hidden.
func (s Set) hide(masked, plain []byte) {
	for _, needle := range s.needles {
		from := 0
		for {
			index := bytes.Index(plain[from:], needle)
			if index < 0 {
				break
			}
			start := from + index
			for i := range needle {
				masked[start+i] = '*'
			}
			from = start + 1 // A value may overlap itself.
		}
	}
}

// partialMatchLength returns the length of the longest end of plain that a value could start with.
func (s Set) partialMatchLength(plain []byte) int {
	longest := 0
	for _, needle := range s.needles {
		for n := min(len(needle)-1, len(plain)); n > longest; n-- {
			if bytes.HasPrefix(needle, plain[len(plain)-n:]) {
				longest = n
			}
		}
	}
	return longest
}

// Stream masks text that comes in pieces. It holds back only what may be the start of a value.
type Stream struct {
	// heldPlain is the text held back as it came, and heldMasked the same with what has matched so far hidden.
	heldPlain, heldMasked []byte
}

// Push takes the next piece and returns the text that is now safe to pass on.
func (st *Stream) Push(set Set, piece []byte) []byte {
	plain := slices.Concat(st.heldPlain, piece)
	masked := slices.Concat(st.heldMasked, piece)
	set.hide(masked, plain)
	safe := len(plain) - set.partialMatchLength(plain)
	st.heldPlain = bytes.Clone(plain[safe:])
	st.heldMasked = bytes.Clone(masked[safe:])
	return masked[:safe]
}

// Flush returns the text held back.
func (st *Stream) Flush() []byte {
	rest := st.heldMasked
	*st = Stream{}
	return rest
}

// Reader returns r with every value hidden.
func (s Set) Reader(r io.Reader) io.Reader {
	if len(s.needles) == 0 {
		return r
	}
	return &reader{set: s, source: r}
}

type reader struct {
	set    Set
	source io.Reader
	stream Stream
	// ready is masked text that is yet to be read. err is the source's error, which is returned once that has been.
	ready []byte
	err   error
}

func (r *reader) Read(p []byte) (int, error) {
	for len(r.ready) == 0 && len(p) > 0 {
		if r.err != nil {
			return 0, r.err
		}
		var n int
		n, r.err = r.source.Read(p)
		r.ready = r.stream.Push(r.set, p[:n])
		if r.err != nil {
			r.ready = append(r.ready, r.stream.Flush()...)
		}
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	return n, nil
}
