package engine_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/sandbox"
)

// withOnlySnapshots is a runtime whose every image was made of a sandbox.
type withOnlySnapshots struct{ runtimes.Runtime }

func (withOnlySnapshots) IsMadeImage(context.Context, string) (bool, error) { return true, nil }

func TestOnlyAnAdminsSpecMayNameAnImageThatWasMadeOfASandbox(t *testing.T) {
	h := asProcesses(t)
	h.Runtime.Runtime = withOnlySnapshots{h.Runtime.Runtime}
	h.Grants = func(context.Context, string) (sandbox.Grants, error) { return nil, nil }
	_, err := h.Prepare(t.Context(), steps.PrepareInput{Sandbox: h.record})
	require.NoError(t, err)

	h.record.Owner = records.Owner{Name: "alice", Restricted: true}
	h.record.Settings.Spec.Egress = &sandbox.Egress{}
	_, err = h.Prepare(t.Context(), steps.PrepareInput{Sandbox: h.record})
	require.ErrorContains(t, err, "was made of a sandbox")
}
