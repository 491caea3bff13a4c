package store

import (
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

// Lost reports whether the host's sandboxes may be resumed elsewhere.
func (h Host) Lost(now time.Time) bool {
	return now.Sub(h.SeenAt) > h.Timeout || (h.Draining && !h.Up(now))
}

// View returns what users see of a host.
func (h Host) View(now time.Time) sandbox.Host {
	view := sandbox.Host{Name: h.Name, State: sandbox.HostUp, Running: h.Running, MaxRunning: h.MaxRunning, SeenAt: h.SeenAt}
	switch {
	case h.Lost(now):
		view.State = sandbox.HostLost
	case !h.Up(now):
		view.State = sandbox.HostDown
	case h.Draining:
		view.State = sandbox.HostDraining
	}
	return view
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
		host.Draining, err = s.bucket.Exists(ctx, drainsPrefix+hashed(host.Name))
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
