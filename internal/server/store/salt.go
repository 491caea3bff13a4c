package store

import (
	"context"
	"crypto/rand"
)

const saltKey = "salt.json"

type salt struct {
	Salt string `json:"salt"`
}

// Salt returns random text that is the same for all workers, and that no sandbox or client is shown. It is stored when
// it is first needed.
func (s *Store) Salt(ctx context.Context) (string, error) {
	if known := s.salt.Load(); known != nil {
		return *known, nil
	}
	stored, err := readOrCreate(ctx, s, saltKey, salt{Salt: rand.Text()})
	if err != nil {
		return "", err
	}
	s.salt.Store(&stored.Salt)
	return stored.Salt, nil
}
