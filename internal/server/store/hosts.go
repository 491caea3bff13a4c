package store

import (
	"bytes"
	"context"
	"errors"
	"strings"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// probeSize is more than the crumbs that a full disk has left.
const probeSize = 64 << 10

// Probe fails if the bucket takes no new object, as when it is full or read-only.
func (s *Store) Probe(ctx context.Context) error {
	key := "probe"
	if err := s.put(ctx, key, bytes.NewReader(make([]byte, probeSize))); err != nil {
		return err
	}
	return s.remove(ctx, object{key: key})
}

// SaveHost writes a host's record.
func (s *Store) SaveHost(ctx context.Context, host records.Host) error {
	return write(ctx, s, hostsPrefix+hashed(host.Name), host)
}

// Host returns the record of the host of that name.
func (s *Store) Host(ctx context.Context, name string) (records.Host, error) {
	host, err := s.readHost(ctx, hostsPrefix+hashed(name))
	if errors.Is(err, errMissing) {
		return host, sandbox.CodeNotFound.Errorf("there is no host %q; see: respawn hosts", name)
	}
	return host, err
}

func (s *Store) readHost(ctx context.Context, key string) (records.Host, error) {
	host, err := read[records.Host](ctx, s, key)
	if err == nil {
		host.Draining, err = s.exists(ctx, drainsPrefix+hashed(host.Name))
	}
	return host, err
}

// Hosts returns every host's record.
func (s *Store) Hosts(ctx context.Context) ([]records.Host, error) {
	objects, err := s.list(ctx, hostsPrefix)
	if err != nil {
		return nil, err
	}
	return inParallel(objects, func(o object) (records.Host, error) { return s.readHost(ctx, o.key) })
}

// SetDraining keeps new sandboxes off a host, or lets them on again.
func (s *Store) SetDraining(ctx context.Context, name string, draining bool) error {
	if draining {
		return s.put(ctx, drainsPrefix+hashed(name), strings.NewReader(name+"\n"))
	}
	return s.remove(ctx, object{key: drainsPrefix + hashed(name)})
}
