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
// files that may hold them. So a value is still masked after it has been rotated, and also by the
// guest of a helper container, which is given no secrets.
type secrets struct {
	file string

	mu sync.Mutex
	// values has the one that was added last at its end.
	values []string
	set    mask.Set
}

func loadSecrets(file string) *secrets {
	s := &secrets{file: file}
	data, err := os.ReadFile(file)
	if err != nil {
		return s
	}
	if err := json.Unmarshal(data, &s.values); err != nil {
		return s
	}
	s.set = mask.Set{}.With(s.values...)
	return s
}

func (s *secrets) add(values ...string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := slices.Clone(s.values)
	anyNew := false
	for _, value := range values {
		index := slices.Index(known, value)
		switch {
		case index >= 0: // it moves to the end, so that values in use are the last to be dropped
			known = append(slices.Delete(known, index, index+1), value)
		case len(value) >= mask.MinLength:
			known = append(known, value)
			anyNew = true
		}
	}
	known = lastN(known, maxSecrets)
	if anyNew {
		if err := s.save(known); err != nil {
			return err
		}
		s.set = mask.Set{}.With(known...)
	}
	s.values = known
	return nil
}

func (s *secrets) save(values []string) error {
	data, err := json.Marshal(values)
	if err != nil {
		return err
	}
	return renameio.WriteFile(s.file, data, 0o600, renameio.WithTempDir(filepath.Dir(s.file)))
}

func (s *secrets) all() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.values)
}

func (s *secrets) masks() mask.Set {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.set
}

// maskAndTruncate masks first, since half of a secret would not be recognised.
func (s *secrets) maskAndTruncate(text string, limit int) string {
	return truncate(s.masks().String(text), limit)
}
