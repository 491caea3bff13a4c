package fleet_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

func TestAFeatureIsRefusedWhileAHostThatIsNotLostLacksIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		host    records.Host
		refused bool
	}{
		"an old host that is up":         {records.Host{Name: "there"}, true},
		"an old host that may come back": {records.Host{Name: "there", Left: true}, true},
		"a host with other features":     {records.Host{Name: "there", Features: []records.Feature{"other"}}, true},
		"an upgraded host":               {records.Host{Name: "there", Features: records.Features()}, false},
		"an old host that is lost":       {records.Host{Name: "there", SeenAt: ago(time.Hour)}, false},
		"an old host that is retired":    {records.Host{Name: "there", Left: true, Draining: true}, false},
		"this host's own old record":     {records.Host{Name: "here"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.addHost(c.host)
			err := f.RequireFeature(t.Context(), records.FeatureInstalls)
			if !c.refused {
				require.NoError(t, err)
				return
			}
			require.Equal(t, sandbox.CodeConflict, sandbox.CodeOf(err))
			require.Regexp(t, `host "there" .* installs: upgrade`, err.Error())
		})
	}
}

func TestAnOldHostThatCannotBeJudgedIsNoFinalRefusal(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.addHost(records.Host{Name: "there", SeenAt: ago(time.Hour)})
	f.polls.err = errors.New("no answer")
	err := f.RequireFeature(t.Context(), records.FeatureInstalls)
	require.ErrorIs(t, err, f.polls.err)
	require.Empty(t, sandbox.CodeOf(err))
}

func TestAHostReportsItsFeatures(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	require.NoError(t, f.Report(t.Context()))
	require.Contains(t, f.ownRecord().Features, records.FeatureInstalls)
}
