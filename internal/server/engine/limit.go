package engine

import (
	"io"

	"github.com/respawn/respawn/sandbox"
)

// failAfter returns a reader that fails once a guest has sent limit bytes. [io.LimitReader] would end
// there cleanly, and what was cut off would pass for whole.
func failAfter(fromGuest io.Reader, limit int64) io.Reader {
	return &failingLimitReader{limited: io.LimitedReader{R: fromGuest, N: limit}}
}

type failingLimitReader struct {
	limited io.LimitedReader
}

func (r *failingLimitReader) Read(p []byte) (int, error) {
	if r.limited.N == 0 {
		return 0, sandbox.CodeFailed.Errorf("the sandbox's guest sent more than the limits allow")
	}
	return r.limited.Read(p)
}
