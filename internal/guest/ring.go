package guest

import (
	"sync"

	"github.com/respawn/respawn/internal/guestapi"
)

const ringSize = guestapi.MaxServerOutput

// ring keeps the newest bytes of an output in memory, so that neither a slow disk nor a slow reader
// holds up its writer.
type ring struct {
	mu sync.Mutex
	// data has the byte of each offset at that offset modulo ringSize. It is nil until the first byte comes.
	data []byte
	// end is how many bytes have ever been added.
	end int64
}

func (r *ring) add(text []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.data == nil && len(text) > 0 {
		r.data = make([]byte, ringSize)
	}
	for len(text) > 0 {
		copied := copy(r.data[r.end%ringSize:], text)
		r.end += int64(copied)
		text = text[copied:]
	}
}

// since returns a copy of what is still kept from an offset on.
func (r *ring) since(offset int64) guestapi.OutputPiece {
	r.mu.Lock()
	defer r.mu.Unlock()
	oldest := max(0, r.end-ringSize)
	start := min(max(offset, oldest), r.end)
	text := make([]byte, r.end-start)
	if len(text) > 0 {
		copied := copy(text, r.data[start%ringSize:])
		copy(text[copied:], r.data)
	}
	return guestapi.OutputPiece{Offset: start, Text: text}
}
