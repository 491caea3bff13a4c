package guest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/google/renameio/v2"

	"github.com/respawn/respawn/internal/transcript/mask"
)

// maxSecrets bounds the values remembered, since a git token may be new at every turn.
const maxSecrets = 256

// secrets remembers the values to mask. They are kept on the state volume, beside the session
// files that may hold them, so that one is still masked after it was rotated, and by a helper
// container that is given none.
type secrets struct {
	file   string
	mu     sync.Mutex
	values []string
	set    mask.Set
}

func loadSecrets(file string) *secrets {
	s := &secrets{file: file}
	if data, err := os.ReadFile(file); err == nil && json.Unmarshal(data, &s.values) == nil {
		s.set = s.set.With(s.values...)
	}
	return s
}

func (s *secrets) add(values ...string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	known, grew := slices.Clone(s.values), false
	for _, value := range values {
		if at := slices.Index(known, value); at >= 0 {
			known = append(slices.Delete(known, at, at+1), value) // those in use are the last to go
		} else if len(value) >= mask.MinLength {
			known, grew = append(known, value), true
		}
	}
	known = known[max(0, len(known)-maxSecrets):]
	if grew {
		data, err := json.Marshal(known)
		if err == nil {
			err = renameio.WriteFile(s.file, data, 0o600, renameio.WithTempDir(filepath.Dir(s.file)))
		}
		if err != nil {
			return err
		}
		s.set = mask.Set{}.With(known...)
	}
	s.values = known
	return nil
}

func (s *secrets) masks() mask.Set {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.set
}
