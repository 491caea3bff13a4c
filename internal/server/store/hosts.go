package store

import (
	"context"
	"errors"
	"strings"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// SaveHost writes a host's record.
func (s *Store) SaveHost(ctx context.Context, host records.Host) error {
	return writeJSON(ctx, s, hostKey(host.Name), host)
}

// Host returns the record of the host of that name.
func (s *Store) Host(ctx context.Context, name string) (records.Host, error) {
	host, err := s.readHost(ctx, hostKey(name))
	if errors.Is(err, errMissing) {
		return host, sandbox.CodeNotFound.Errorf("there is no host %q; see: respawn hosts", name)
	}
	return host, err
}

func (s *Store) readHost(ctx context.Context, key string) (records.Host, error) {
	host, err := readJSON[records.Host](ctx, s, key)
	if err != nil {
		return host, err
	}
	host.Draining, err = s.exists(ctx, drainKey(host.Name))
	return host, err
}

// Hosts returns every host's record.
func (s *Store) Hosts(ctx context.Context) ([]records.Host, error) {
	objects, err := s.list(ctx, hostsPrefix)
	if err != nil {
		return nil, err
	}
	return mapInParallel(objects, func(o object) (records.Host, error) { return s.readHost(ctx, o.key) })
}

// SetDraining keeps new sandboxes off a host, or lets them on again.
func (s *Store) SetDraining(ctx context.Context, name string, draining bool) error {
	if draining {
		return s.put(ctx, drainKey(name), strings.NewReader(name+"\n"))
	}
	return s.remove(ctx, drainKey(name))
}
