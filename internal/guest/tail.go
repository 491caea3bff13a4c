package guest

import (
	"strings"
	"sync"
)

const (
	// tailBytesKept is more than is shown, so that a secret is whole when it is masked.
	tailBytesKept  = 32 << 10
	tailBytesShown = 1200
	tailLinesShown = 12
)

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = lastN(append(t.data, p...), tailBytesKept)
	return len(p), nil
}

// text returns the last lines, masked.
func (t *tail) text(secrets *secrets) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := strings.TrimSpace(secrets.masks().String(string(t.data)))
	shown := text[max(0, len(text)-tailBytesShown):]
	lines := strings.Split(shown, "\n")
	return strings.Join(lastN(lines, tailLinesShown), "\n")
}
