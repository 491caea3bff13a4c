package fleet_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

func TestPickTakesThePreferredHostOrElseTheLeastBusy(t *testing.T) {
	t.Parallel()
	busy := records.Host{Name: "busy", Running: 5}
	quiet := records.Host{Name: "quiet", Running: 3}
	full := records.Host{Name: "full", Running: 1, MaxRunning: 1}
	fuller := records.Host{Name: "fuller", Running: 2, MaxRunning: 2}
	down := records.Host{Name: "down", SeenAt: ago(time.Hour)}
	left := records.Host{Name: "left", Left: true}
	draining := records.Host{Name: "draining", Draining: true}
	staleSelf := records.Host{Name: "here", SeenAt: ago(time.Hour)}
	cases := map[string]struct {
		hosts           []records.Host
		preferred, want string
	}{
		"the one that runs fewest":       {[]records.Host{busy, quiet}, "", "quiet"},
		"the preferred one":              {[]records.Host{busy, quiet}, "busy", "busy"},
		"not a preferred one if full":    {[]records.Host{busy, full}, "full", "busy"},
		"not a preferred one if closed":  {[]records.Host{busy, draining}, "draining", "busy"},
		"none that is down or has left":  {[]records.Host{busy, down, left}, "down", "busy"},
		"a full one if all are":          {[]records.Host{full, fuller}, "fuller", "full"},
		"itself, however old its record": {[]records.Host{busy, staleSelf}, "", "here"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			for _, host := range c.hosts {
				f.addHost(host)
			}
			picked, err := f.Pick(t.Context(), c.preferred)
			require.NoError(t, err)
			require.Equal(t, c.want, picked)
		})
	}
}

func TestPickFailsIfNoHostIsOpen(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.addHost(records.Host{Name: "here", Draining: true})
	f.addHost(records.Host{Name: "there", Left: true})
	_, err := f.Pick(t.Context(), "here")
	require.Equal(t, sandbox.CodeCapacity, sandbox.CodeOf(err))
}

func TestADrainOutlastsReportsUntilItIsUndone(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.addHost(records.Host{Name: "here"})
	f.addHost(records.Host{Name: "there"})
	pick := func() string {
		picked, err := f.Pick(t.Context(), "here")
		require.NoError(t, err)
		return picked
	}

	require.NoError(t, f.Drain(t.Context(), "here"))
	require.NoError(t, f.Report(t.Context()))
	require.Equal(t, "there", pick())
	require.NoError(t, f.Undrain(t.Context(), "here"))
	require.Equal(t, "here", pick())
}

func TestADrainNeedsItsHostAndAnotherThatIsOpen(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.addHost(records.Host{Name: "here"})
	f.addHost(records.Host{Name: "down", SeenAt: ago(time.Hour)})
	f.addHost(records.Host{Name: "draining", Draining: true})

	require.Equal(t, sandbox.CodeCapacity, sandbox.CodeOf(f.Drain(t.Context(), "here")))
	require.Equal(t, sandbox.CodeNotFound, sandbox.CodeOf(f.Drain(t.Context(), "unknown")))
	require.Equal(t, sandbox.CodeNotFound, sandbox.CodeOf(f.Undrain(t.Context(), "unknown")))
}
