package fleet

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/tokens"
)

// PeerURL returns the address of another host's worker, or nil if a request cannot be passed on to
// it. A worker whose record is stale is asked, since it may be the bucket that keeps it from writing.
func (f *Fleet) PeerURL(ctx context.Context, name string) *url.URL {
	if name == f.Host || name == "" {
		return nil
	}
	other, err := f.Store.Host(ctx, name)
	if err != nil {
		return nil
	}
	address, err := url.Parse(other.URL)
	if err != nil {
		return nil
	}
	if other.Up(time.Now()) || f.answers(ctx, other) {
		return address
	}
	return nil
}

// answers reports whether a host's own worker is at its address. One that is long gone is tried
// seldom, since each try may take seconds.
func (f *Fleet) answers(ctx context.Context, other records.Host) bool {
	pause := min(time.Since(other.SeenAt)/10, time.Minute)
	stored, _ := f.probeFailedAt.Load(other.Name)
	if failedAt, ok := stored.(time.Time); ok && time.Since(failedAt) < pause {
		return false
	}

	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	info, err := callPeer[api.Info](asWorker(ctx), f, http.MethodGet, other.URL+api.Prefix+"/info", nil)
	if err != nil || info.Host != other.Name {
		f.probeFailedAt.Store(other.Name, time.Now())
		return false
	}
	return true
}

// observeOnPeer asks another host's worker what it has of some placements.
func (f *Fleet) observeOnPeer(
	ctx context.Context, name string, placements []records.Placement,
) ([]records.Observation, error) {
	other, err := f.Store.Host(ctx, name)
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(placements)
	if err != nil {
		return nil, err
	}
	address := other.URL + api.ObservePath
	return callPeer[[]records.Observation](asWorker(ctx), f, http.MethodPost, address, bytes.NewReader(body))
}

// asWorker is for the fleet's own questions. Any other call to a peer carries its caller's token, so that the peer
// allows it no more than this worker would.
func asWorker(ctx context.Context) context.Context { return tokens.WithCaller(ctx, tokens.Caller{}) }

// PostToPeer calls a route of another host's worker as the context's caller, and returns the answer as it comes.
func (f *Fleet) PostToPeer(ctx context.Context, peer *url.URL, route string, body io.Reader) (io.ReadCloser, error) {
	return f.openPeer(ctx, http.MethodPost, peerAddress(peer, route), body)
}

// GetFromPeer reads a route of another host's worker as the context's caller.
func GetFromPeer[Out any](ctx context.Context, f *Fleet, peer *url.URL, route string) (Out, error) {
	return callPeer[Out](ctx, f, http.MethodGet, peerAddress(peer, route), nil)
}

func peerAddress(peer *url.URL, route string) string {
	return strings.TrimSuffix(peer.String(), "/") + api.Prefix + route
}

func (f *Fleet) openPeer(ctx context.Context, method, address string, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+cmp.Or(tokens.CallerOf(ctx).Value, f.Token))
	client := http.Client{Transport: f.Transport}
	response, err := client.Do(request) //nolint:bodyclose // ReadResponse closes it, or hands it on
	if err != nil {
		return nil, err
	}
	return api.ReadResponse(response)
}

func callPeer[Out any](ctx context.Context, f *Fleet, method, address string, body io.Reader) (Out, error) {
	var out Out
	answer, err := f.openPeer(ctx, method, address, body)
	if err != nil {
		return out, err
	}
	defer answer.Close()
	err = json.NewDecoder(answer).Decode(&out)
	return out, err
}
