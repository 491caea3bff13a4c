package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/sandbox"
)

// pollTime is more than the time for which Temporal holds a poll, and so hears nothing of an idle worker.
const pollTime = 90 * time.Second

// Standing reads the record of the host of that name, and judges it.
func (h *Host) Standing(ctx context.Context, name string) (steps.HostLiveness, error) {
	if name == h.Name || name == "" {
		return steps.HostLiveness{TimeLeft: h.Timeout, MaxWait: h.Timeout + 2*pollTime}, nil
	}
	other, err := h.Store.Host(ctx, name)
	if sandbox.CodeOf(err) == sandbox.CodeNotFound {
		other, err = records.Host{Name: name, Timeout: h.Timeout}, nil
	}
	if err != nil {
		return steps.HostLiveness{}, err
	}
	return h.Judge(ctx, other)
}

// Judge takes a host for lost only if nothing shows it alive. Its record alone does not tell, since
// it cannot write one while the bucket is down or full.
func (h *Host) Judge(ctx context.Context, other records.Host) (steps.HostLiveness, error) {
	patience := other.Patience()
	alive := func(lastSign time.Time) (steps.HostLiveness, bool) {
		left := time.Until(lastSign.Add(patience))
		return steps.HostLiveness{TimeLeft: left, MaxWait: other.Timeout + 2*pollTime}, left > 0
	}
	if other.Name == h.Name {
		return steps.HostLiveness{TimeLeft: patience}, nil
	}
	lastSign := other.SeenAt
	if unheard := time.Unix(0, h.unheardAt.Load()); unheard.After(lastSign) {
		lastSign = unheard // until then, the silence may have been the bucket's
	}
	if standing, ok := alive(lastSign); ok {
		return standing, nil
	}
	polled, err := h.Ops.LastPoll(ctx, other.Name)
	if err != nil {
		return steps.HostLiveness{}, fmt.Errorf("ask Temporal whether host %q is alive: %w", other.Name, err)
	}
	if _, ok := alive(polled); !ok && h.answers(ctx, other) {
		polled = time.Now()
	}
	standing, ok := alive(polled)
	standing.Lost = !ok
	return standing, nil
}

// Reachable reports whether a request can be passed on to another host's worker. One whose record
// is stale is asked, since it may be the bucket that keeps it from writing.
func (h *Host) Reachable(ctx context.Context, other records.Host) bool {
	return other.Up(time.Now()) || h.answers(ctx, other)
}

// answers reports whether a host's own worker is at its address. One that is long gone is tried
// seldom, since each try may take seconds.
func (h *Host) answers(ctx context.Context, other records.Host) bool {
	stored, _ := h.unanswered.Load(other.Name)
	if tried, ok := stored.(time.Time); ok && time.Since(tried) < min(time.Since(other.SeenAt)/10, time.Minute) {
		return false
	}
	if h.greet(ctx, other) {
		return true
	}
	h.unanswered.Store(other.Name, time.Now())
	return false
}

func (h *Host) greet(ctx context.Context, other records.Host) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, other.URL+api.Prefix+"/info", nil)
	if err != nil {
		return false
	}
	request.Header.Set("Authorization", "Bearer "+h.Token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	var info api.Info
	return json.NewDecoder(response.Body).Decode(&info) == nil && info.Host == other.Name
}
