package pod_test

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/guest/pod"
)

// port returns a loopback address that takes connections, or one that no longer does.
func port(t *testing.T, isOpen bool) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	if !isOpen {
		require.NoError(t, listener.Close())
	}
	return listener.Addr().String()
}

func TestAPodIsConfinedOnlyIfItReachesTheProxyAndNothingElse(t *testing.T) {
	for name, open := range map[string]struct {
		proxy, probe, api bool
		want              error
	}{
		"a policy is enforced":       {proxy: true},
		"no policy is enforced":      {proxy: true, probe: true, api: true, want: pod.ErrNotConfined},
		"only the API is firewalled": {proxy: true, probe: true, want: pod.ErrNotConfined},
		"a policy opens the API":     {proxy: true, api: true, want: pod.ErrNotConfined},
		"the gateway is dead":        {want: pod.ErrNoGateway},
	} {
		t.Run(name, func(t *testing.T) {
			check := pod.ConfinementCheck{Proxy: port(t, open.proxy), Probe: port(t, open.probe)}
			apiHost, apiPort, err := net.SplitHostPort(port(t, open.api))
			require.NoError(t, err)
			t.Setenv("KUBERNETES_SERVICE_HOST", apiHost)
			t.Setenv("KUBERNETES_SERVICE_PORT", apiPort)
			require.Equal(t, open.want, check.Await(t.Context()))
			if open.api {
				require.Equal(t, pod.ErrNotIsolated, pod.AwaitIsolation(t.Context(), 0))
			} else {
				require.NoError(t, pod.AwaitIsolation(t.Context(), 0), "isolation needs no gateway")
			}
		})
	}
}
