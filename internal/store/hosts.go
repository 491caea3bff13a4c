package store

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/respawn/respawn/sandbox"
)

// Host is what a worker says of itself, every so often.
type Host struct {
	Name    string `json:"name"`
	URL     string `json:"url"`
	Running int    `json:"running"`
	// MaxRunning is 0 for no limit.
	MaxRunning int `json:"max_running"`
	// SeenAt is renewed every Interval. After Timeout without that, the host is lost.
	SeenAt   time.Time     `json:"seen_at"`
	Interval time.Duration `json:"interval"`
	Timeout  time.Duration `json:"timeout"`
	// Left is set by a worker that shuts down.
	Left bool `json:"left,omitempty"`
	// Draining is an object of its own, so that a worker's report cannot undo it.
	Draining bool `json:"-"`
}

// Up reports whether the host's worker seems to be running.
func (h Host) Up(now time.Time) bool { return !h.Left && now.Sub(h.SeenAt) < 3*h.Interval }

// Patience is how long the host may show no sign of life before its sandboxes resume elsewhere.
func (h Host) Patience() time.Duration {
	switch {
	case h.Draining && h.Left:
		return 0
	case h.Draining:
		return 3 * h.Interval
	}
	return h.Timeout
}

// View returns what users see of a host.
func (h Host) View(now time.Time, lost bool) sandbox.Host {
	view := sandbox.Host{Name: h.Name, State: sandbox.HostUp, Running: h.Running, MaxRunning: h.MaxRunning, SeenAt: h.SeenAt}
	switch {
	case lost:
		view.State = sandbox.HostLost
	case !h.Up(now):
		view.State = sandbox.HostDown
	case h.Draining:
		view.State = sandbox.HostDraining
	}
	return view
}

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
func (s *Store) SaveHost(ctx context.Context, host Host) error {
	return write(ctx, s, hostsPrefix+hashed(host.Name), host)
}

// Host returns the record of the host of that name.
func (s *Store) Host(ctx context.Context, name string) (Host, error) {
	host, err := s.readHost(ctx, hostsPrefix+hashed(name))
	if errors.Is(err, errMissing) {
		return host, sandbox.CodeNotFound.Errorf("there is no host %q; see: respawn hosts", name)
	}
	return host, err
}

func (s *Store) readHost(ctx context.Context, key string) (Host, error) {
	host, err := read[Host](ctx, s, key)
	if err == nil {
		host.Draining, err = s.exists(ctx, drainsPrefix+hashed(host.Name))
	}
	return host, err
}

// Hosts returns every host's record.
func (s *Store) Hosts(ctx context.Context) ([]Host, error) {
	objects, err := s.list(ctx, hostsPrefix)
	if err != nil {
		return nil, err
	}
	return inParallel(objects, func(o object) (Host, error) { return s.readHost(ctx, o.key) })
}

// SetDraining keeps new sandboxes off a host, or lets them on again.
func (s *Store) SetDraining(ctx context.Context, name string, draining bool) error {
	if draining {
		return s.put(ctx, drainsPrefix+hashed(name), strings.NewReader(name+"\n"))
	}
	return s.remove(ctx, object{key: drainsPrefix + hashed(name)})
}
