package fleet_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// peer is another host's worker, which gives the same answer to every call of one route.
type peer struct {
	url   string
	calls atomic.Int32
}

func newPeer(t *testing.T, path string, answer any) *peer {
	t.Helper()
	p := &peer{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.calls.Add(1)
		assert.Equal(t, path, r.URL.Path)
		assert.Equal(t, "Bearer "+token, r.Header.Get("Authorization"))
		assert.NoError(t, json.NewEncoder(w).Encode(answer))
	}))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (f *fixture) isLost(name string) bool {
	f.t.Helper()
	liveness, err := f.Liveness(f.t.Context(), name)
	require.NoError(f.t, err)
	return liveness.Lost
}

func TestAHostIsLostOnceItsRecordIsOlderThanItsTimeout(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.addHost(records.Host{Name: "there"})
		time.Sleep(timeout - time.Second)
		liveness, err := f.Liveness(t.Context(), "there")
		require.NoError(t, err)
		require.False(t, liveness.Lost)
		require.Equal(t, time.Second, liveness.TimeLeft)
		require.Greater(t, liveness.MaxWait, timeout)

		time.Sleep(time.Second)
		require.True(t, f.isLost("there"))
	})
}

func TestOnlyAnotherHostIsLostForHavingNoRecord(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	require.True(t, f.isLost("there"))
	require.False(t, f.isLost("here"))
	require.False(t, f.isLost(""))
}

func TestAHostThatWasDrainedAndHasLeftIsLostAtOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.addHost(records.Host{Name: "restarting", Left: true})
	f.addHost(records.Host{Name: "retired", Left: true, Draining: true})
	require.False(t, f.isLost("restarting"))
	require.True(t, f.isLost("retired"))
}

func TestAHostThatPollsIsNotLost(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.addHost(records.Host{Name: "there", SeenAt: ago(time.Hour)})
	f.polls.last = time.Now()
	require.False(t, f.isLost("there"))
	f.polls.last = ago(timeout)
	require.True(t, f.isLost("there"))
}

func TestAHostIsNotJudgedWhileItsPollsAreUnknown(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.addHost(records.Host{Name: "there", SeenAt: ago(time.Hour)})
	f.polls.err = errors.New("connection refused")
	_, err := f.Liveness(t.Context(), "there")
	require.ErrorIs(t, err, f.polls.err)

	hosts, err := f.Hosts(t.Context())
	require.NoError(t, err)
	require.Equal(t, sandbox.HostDown, hosts[0].State)
}

func TestAHostWhoseAPIAnswersIsNotLost(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	worker := newPeer(t, api.Prefix+"/info", api.Info{Host: "there"})
	f.addHost(records.Host{Name: "there", URL: worker.url, SeenAt: ago(time.Hour)})
	require.False(t, f.isLost("there"))
	require.Equal(t, worker.url, f.PeerURL(t.Context(), "there").String())
}

func TestAHostWhoseAddressAnotherHasTakenIsLostAndSeldomAsked(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	worker := newPeer(t, api.Prefix+"/info", api.Info{Host: "successor"})
	f.addHost(records.Host{Name: "there", URL: worker.url, SeenAt: ago(time.Hour)})
	require.True(t, f.isLost("there"))
	require.True(t, f.isLost("there"))
	require.Nil(t, f.PeerURL(t.Context(), "there"))
	require.EqualValues(t, 1, worker.calls.Load())
}

func TestAnOutageOfTheBucketStartsEveryHostsTimeoutAnew(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.addHost(records.Host{Name: "there", SeenAt: ago(time.Hour)})

		// Nothing can be written while a file has the place of the bucket's folder.
		aside := f.bucketDir + "-aside"
		require.NoError(t, os.Rename(f.bucketDir, aside))
		require.NoError(t, os.WriteFile(f.bucketDir, nil, 0o600))
		require.Error(t, f.Report(t.Context()))
		require.NoError(t, os.Remove(f.bucketDir))
		require.NoError(t, os.Rename(aside, f.bucketDir))

		require.False(t, f.isLost("there"))
		time.Sleep(timeout)
		require.True(t, f.isLost("there"))
	})
}

func TestHostsAreListedByNameWithTheirStates(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.addHost(records.Host{Name: "up"})
	f.addHost(records.Host{Name: "lost", SeenAt: ago(time.Hour)})
	f.addHost(records.Host{Name: "draining", Draining: true})
	require.NoError(t, f.Leave(t.Context()))

	hosts, err := f.Hosts(t.Context())
	require.NoError(t, err)
	var rows []string
	for _, host := range hosts {
		rows = append(rows, host.Name+" is "+string(host.State))
	}
	require.Equal(t, []string{"draining is draining", "here is down", "lost is lost", "up is up"}, rows)
}
