package mask

import (
	"bytes"
	"slices"
)

// Finder is a writer that tells whether a text, which comes in pieces, has any value of a set.
type Finder struct {
	Set   Set
	Found bool
	// window is the end of the text so far that may be the start of a value.
	window []byte
}

func (f *Finder) Write(piece []byte) (int, error) {
	if f.Found || len(f.Set.needles) == 0 {
		return len(piece), nil
	}
	f.window = append(f.window, piece...)
	f.Found = slices.ContainsFunc(f.Set.needles, func(needle []byte) bool { return bytes.Contains(f.window, needle) })
	start := len(f.window) - f.Set.partialMatchLength(f.window)
	f.window = append(f.window[:0], f.window[start:]...)
	return len(piece), nil
}
