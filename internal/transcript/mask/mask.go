// Package mask hides the values of secrets in text. A masked value keeps its length, so offsets
// into a file, and JSON around the value, stay valid.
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
	// minPart is the shortest token inside a structured secret that is masked on its own.
	minPart = 20
)

var token = regexp.MustCompile(`[A-Za-z0-9+/_.=-]+`)

// Set is the byte strings to hide. The zero Set hides nothing, and a Set never changes.
type Set struct{ needles [][]byte }

// With returns a set that also hides values: as they are, as JSON writes them once and twice over,
// and, for a JSON document or a key of several lines, each long token alone.
func (s Set) With(values ...string) Set {
	needles := slices.Clone(s.needles)
	for _, value := range values {
		value = strings.TrimSpace(value)
		if len(value) < MinLength {
			continue
		}
		forms := []string{value, escaped(value), escaped(escaped(value))}
		if strings.ContainsAny(value, "{\n") {
			parts := token.FindAllString(value, -1)
			forms = append(forms, slices.DeleteFunc(parts, func(p string) bool { return len(p) < minPart })...)
		}
		for _, form := range forms {
			needles = append(needles, []byte(form))
		}
	}
	slices.SortFunc(needles, bytes.Compare)
	return Set{slices.CompactFunc(needles, bytes.Equal)}
}

func escaped(s string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // a string always encodes
	return quoted.String()[1 : quoted.Len()-len("\"\n")]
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
		for from := 0; ; from++ {
			at := bytes.Index(plain[from:], needle)
			if at < 0 {
				break
			}
			from += at
			for i := range needle {
				masked[from+i] = '*'
			}
		}
	}
}

// undecided returns the length of the longest end of plain that a value could start with.
func (s Set) undecided(plain []byte) int {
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
type Stream struct{ plain, masked []byte }

// Push takes the next piece and returns the text that is now safe to pass on.
func (st *Stream) Push(set Set, piece []byte) []byte {
	plain, masked := slices.Concat(st.plain, piece), slices.Concat(st.masked, piece)
	set.hide(masked, plain)
	safe := len(plain) - set.undecided(plain)
	st.plain, st.masked = bytes.Clone(plain[safe:]), bytes.Clone(masked[safe:])
	return masked[:safe]
}

// Flush returns the text held back.
func (st *Stream) Flush() []byte {
	rest := st.masked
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
	ready  []byte
	err    error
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
