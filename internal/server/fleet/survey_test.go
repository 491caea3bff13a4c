package fleet_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/fleet"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

func sandboxOn(host string) records.Sandbox {
	return records.Sandbox{Current: records.Placement{Host: host, Workspace: "workspace"}}
}

func found(state sandbox.State) fleet.Finding {
	return fleet.Finding{Observation: &records.Observation{Container: state}}
}

func TestASurveyAsksEachHostOnceAndKeepsTheOrder(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	worker := newPeer(t, api.ObservePath, []records.Observation{{Container: sandbox.Paused}, {Container: sandbox.Stopped}})
	f.addHost(records.Host{Name: "there", URL: worker.url})
	recycled := records.Sandbox{Current: records.Placement{Host: "there"}}

	findings := f.Survey(t.Context(), []records.Sandbox{
		sandboxOn("there"), sandboxOn("here"), recycled, sandboxOn("there"), sandboxOn("here"),
	})
	require.Equal(t, []fleet.Finding{
		found(sandbox.Paused), found(sandbox.Running), {}, found(sandbox.Stopped), found(sandbox.Running),
	}, findings)
	require.EqualValues(t, 1, worker.calls.Load())
	require.EqualValues(t, 1, f.engine.looks.Load())
}

func TestASurveyWarnsOfWhatHasBefallenAContainer(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.engine.warning = "its pod was evicted"
	worker := newPeer(t, api.ObservePath, []records.Observation{{Warning: "its node is silent"}})
	f.addHost(records.Host{Name: "there", URL: worker.url})

	findings := f.Survey(t.Context(), []records.Sandbox{sandboxOn("here"), sandboxOn("there")})
	require.Equal(t, "its pod was evicted", findings[0].Warning)
	require.Equal(t, "its node is silent", findings[1].Warning)
}

func TestALostHostHasNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.addHost(records.Host{Name: "there", SeenAt: ago(time.Hour)})
	finding := f.Survey(t.Context(), []records.Sandbox{sandboxOn("there")})[0]
	require.Equal(t, &records.Observation{}, finding.Observation)
	require.Contains(t, finding.Warning, "host there is lost")
}

func TestNothingIsKnownOfAHostThatGivesNoGoodAnswer(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.engine.err = errors.New("the engine is down")
	f.addHost(records.Host{Name: "short", URL: newPeer(t, api.ObservePath, []records.Observation{}).url})
	f.addHost(records.Host{Name: "garbled", URL: newPeer(t, api.ObservePath, "nonsense").url})

	for _, host := range []string{"here", "short", "garbled"} {
		finding := f.Survey(t.Context(), []records.Sandbox{sandboxOn(host)})[0]
		require.Nil(t, finding.Observation)
		require.Contains(t, finding.Warning, "host "+host+" or its engine does not answer")
	}
}
