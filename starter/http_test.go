package starter_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func TestAReadThatALoadBalancerDropsIsSentAgainAFewTimes(t *testing.T) {
	t.Parallel()
	var toDrop atomic.Int32
	balancer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if toDrop.Add(-1) >= 0 {
			panic(http.ErrAbortHandler)
		}
		_, _ = io.WriteString(w, `[{"name": "pool"}]`)
	}))
	defer balancer.Close()
	client := starter.New(starter.Config{URL: balancer.URL})
	defer client.Close()

	toDrop.Store(3)
	hosts, err := client.Hosts(t.Context())
	require.NoError(t, err)
	require.Equal(t, "pool", hosts[0].Name)

	toDrop.Store(1000)
	_, err = client.Hosts(t.Context())
	require.Equal(t, sandbox.CodeUnavailable, sandbox.CodeOf(err))
}
