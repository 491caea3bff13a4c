package service_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/service/servicetest"
	"github.com/respawn/respawn/sandbox"
)

func TestARequestThatMentionsADiskIsRefusedWhileAHostLacksTheFeature(t *testing.T) {
	t.Parallel()
	withDisk := api.Settings{Spec: sandbox.Spec{Disk: 50 << 30}}
	for name, run := range map[string]useCase{
		"create":               create(api.CreateInputBody{Name: "web", Settings: withDisk}),
		"create with no cache": create(api.CreateInputBody{Name: "web", Settings: withDisk, NoCache: true}),
		"set":                  set(api.SetInputBody{Settings: withDisk}),
		"unset":                set(api.SetInputBody{Unset: []string{"Disk"}}),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := servicetest.New(t)
			host := records.Host{Name: "old", SeenAt: time.Now(), Interval: time.Hour, Timeout: 5 * time.Hour}
			host.Features = []records.Feature{records.FeatureInstalls}
			require.NoError(t, f.Store.SaveHost(t.Context(), host))
			require.ErrorContains(t, run(t.Context(), f.Service, "web"), "has no disk sizes")
			require.Empty(t, f.Temporal.Submitted())

			host.Features = records.Features()
			require.NoError(t, f.Store.SaveHost(t.Context(), host))
			require.NoError(t, run(t.Context(), f.Service, "web"))
		})
	}
}
