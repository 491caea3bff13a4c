package records_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

func wholePlacement() records.Placement {
	return records.Placement{
		Host: "host", Container: "box", ContainerID: "id", Workspace: "workspace", StateVolume: "state",
	}
}

func TestARecordFollowsWhatItsHostHas(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		found     records.Observation
		state     sandbox.State
		placement records.Placement
	}{
		"a paused container": {
			found:     records.Observation{Container: sandbox.Paused, Workspace: true, StateVolume: true},
			state:     sandbox.Paused,
			placement: wholePlacement(),
		},
		"both volumes and no container": {
			found:     records.Observation{Workspace: true, StateVolume: true},
			state:     sandbox.Stopped,
			placement: records.Placement{Host: "host", Workspace: "workspace", StateVolume: "state"},
		},
		"the workspace alone": {
			found:     records.Observation{Workspace: true},
			state:     sandbox.Stopped,
			placement: records.Placement{Host: "host", Workspace: "workspace"},
		},
		"the state volume alone": {
			found:     records.Observation{StateVolume: true},
			state:     sandbox.Recycled,
			placement: records.Placement{Host: "host", StateVolume: "state"},
		},
		"nothing": {
			state:     sandbox.Recycled,
			placement: records.Placement{Host: "host"},
		},
	} {
		observed := records.Sandbox{State: sandbox.Running, Current: wholePlacement()}.Observed(c.found)
		assert.Equal(t, c.state, observed.State, name)
		assert.Equal(t, c.placement, observed.Current, name)
	}
}

func TestAnErroredOrArchivedSandboxStaysSoWhateverItsHostHas(t *testing.T) {
	t.Parallel()
	for _, state := range []sandbox.State{sandbox.Errored, sandbox.Archived} {
		record := records.Sandbox{State: state, Current: wholePlacement()}
		assert.Equal(t, state, record.Observed(records.Observation{Container: sandbox.Running}).State)
		assert.Equal(t, state, record.Observed(records.Observation{}).State)
	}
}

func TestTwoTriesAtTheNextGenerationShareNoName(t *testing.T) {
	t.Parallel()
	record := records.Sandbox{Name: "web", Current: records.Placement{Generation: 4}}
	failed := record.NextPlacement("host", 1000)
	later := record.NextPlacement("host", 1001)
	assert.Equal(t, 5, later.Generation)
	assert.Equal(t, failed, failed.Without(later))
	assert.True(t, later.Without(later).IsEmpty())
}
