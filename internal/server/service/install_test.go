package service_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/service"
	"github.com/respawn/respawn/internal/server/service/servicetest"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

func reset(options service.ResetOptions) useCase {
	return func(ctx context.Context, s *service.Service, box string) error {
		return errorOf(s.Reset(ctx, detached, box, options))
	}
}

func TestOnlyARequestThatMentionsAnInstallWaitsForOldHostsToBeUpgraded(t *testing.T) {
	t.Parallel()
	withKey := api.Settings{Spec: sandbox.Spec{Install: sandbox.Install{Key: []string{"go.sum"}}}}
	withScript := api.Settings{InstallScript: "true"}
	withUpload := api.Settings{Uploads: sandbox.Uploads{Install: helloChecksum}}
	for name, c := range map[string]struct {
		run     useCase
		refused bool
	}{
		"create with a script": {create(api.CreateInputBody{Name: "web", Settings: withScript}), true},
		"create with no cache": {create(api.CreateInputBody{Name: "web", NoCache: true}), true},
		"set a key":            {set(api.SetInputBody{Settings: withKey}), true},
		"set an upload":        {set(api.SetInputBody{Settings: withUpload}), true},
		"unset a key":          {set(api.SetInputBody{Unset: []string{"Install.Key"}}), true},
		"reset with no cache":  {reset(service.ResetOptions{NoCache: true}), true},
		"a plain create":       {create(api.CreateInputBody{Name: "web"}), false},
		"a plain reset":        {reset(service.ResetOptions{}), false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			upgraded := servicetest.New(t)
			require.NoError(t, c.run(t.Context(), upgraded.Service, "web"))

			mixed := servicetest.New(t)
			mixed.AddHost("old", "")
			err := c.run(t.Context(), mixed.Service, "web")
			if !c.refused {
				require.NoError(t, err)
				return
			}
			require.ErrorContains(t, err, `host "old"`)
			require.Empty(t, mixed.Temporal.Submitted())
		})
	}
}

func TestAnInstallScriptThatComesAsTextIsUploaded(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	settings := api.Settings{InstallScript: "npm ci", SetupScript: "npm start"}
	_, err := f.Create(t.Context(), detached, api.CreateInputBody{Name: "web", NoCache: true, Settings: settings})
	require.NoError(t, err)

	request := f.OnlyRequest()
	require.True(t, request.NoCache)
	require.Equal(t, "install.sh", request.Change.Spec.Install.Script)
	require.Equal(t, "npm ci", f.Uploaded("web", request.Change.Uploads.Install))
	require.Equal(t, "npm start", f.Uploaded("web", request.Change.Uploads.Setup))
}

func TestAnInstallScriptThatWasNotUploadedIsRefused(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	settings := api.Settings{Spec: sandbox.Spec{Install: sandbox.Install{Script: "./install.sh"}}}
	_, err := f.Create(t.Context(), detached, api.CreateInputBody{Name: "web", Settings: settings})
	require.ErrorContains(t, err, "uploads.install")
}

func TestAnOutcomeSaysHowItCameByItsInstall(t *testing.T) {
	t.Parallel()
	for result, want := range map[sandbox.InstallOutcome]sandbox.InstallOutcome{
		"":                    sandbox.InstallNone,
		sandbox.InstallCached: sandbox.InstallCached,
	} {
		f := servicetest.New(t)
		f.AddSandbox("web")
		f.Temporal.EndWith(wire.Result{Install: result}, nil)
		outcome, err := f.Reset(t.Context(), service.Call{}, "web", service.ResetOptions{})
		require.NoError(t, err)
		require.Equal(t, want, outcome.Install)
	}
}
