package service_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/service/servicetest"
	"github.com/respawn/respawn/sandbox"
)

func behindGateway(record *records.Sandbox) { record.Settings.Spec.Egress = &sandbox.Egress{} }

func TestARequiredGatewayIsAddedToAWholeSpecAndCannotBeTakenOff(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	f.Engine.RequireGateway = true
	set := func(in api.SetInputBody) error {
		_, err := f.Set(t.Context(), detached, "web", in)
		return err
	}

	_, err := f.Create(t.Context(), detached, api.CreateInputBody{Name: "web"})
	require.NoError(t, err)
	require.NoError(t, set(api.SetInputBody{Replace: true}))
	require.NoError(t, set(api.SetInputBody{Unset: []string{"Egress.Allow", "EGRESS.Inject.Api_Token"}}))
	require.ErrorContains(t, set(api.SetInputBody{Unset: []string{"Egress"}}), "--require-gateway")

	submitted := f.Temporal.Submitted()
	require.Len(t, submitted, 3)
	require.NotNil(t, submitted[0].Change.Spec.Egress)
	require.NotNil(t, submitted[1].Change.Spec.Egress)
	require.Nil(t, submitted[2].Change.Spec.Egress)
	require.Equal(t, []string{"egress.allow", "egress.inject.Api_Token"}, submitted[2].Change.Unset)
}

func TestEgressIsRefusedWhileAHostWouldDropIt(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	f.AddHost("old", "")
	f.AddSandbox("guarded", behindGateway)
	f.AddSandbox("open")
	fork := func(from, to string) error {
		_, err := f.Fork(t.Context(), detached, sandbox.Ref{Sandbox: from}, api.ForkInputBody{To: to})
		return err
	}

	settings := api.Settings{Spec: sandbox.Spec{Egress: &sandbox.Egress{}}}
	_, createErr := f.Create(t.Context(), detached, api.CreateInputBody{Name: "new", Settings: settings})
	_, unsetErr := f.Set(t.Context(), detached, "guarded", api.SetInputBody{Unset: []string{"egress.allow.a.test"}})
	for _, err := range []error{createErr, unsetErr, fork("guarded", "copy")} {
		require.ErrorContains(t, err, `host "old" runs an earlier release`)
	}
	require.Empty(t, f.Temporal.Submitted())
	require.NoError(t, fork("open", "copy"))
}

func TestARequiredGatewayGoesToTheSandboxesOfTrials(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	f.Engine.RequireGateway = true
	f.AddSandbox("web")
	web := sandbox.Ref{Sandbox: "web"}

	_, tryErr := f.Try(t.Context(), detached, web, api.TryInputBody{Text: "hello"})
	_, bisectErr := f.Bisect(t.Context(), detached, web, api.BisectInputBody{Command: []string{"make"}})
	_, runErr := f.Run(t.Context(), detached, "throwaway", api.RunInputBody{Text: "hello"})
	require.NoError(t, errors.Join(tryErr, bisectErr, runErr))
	require.Len(t, f.Temporal.Submitted(), 3)
	for _, request := range f.Temporal.Submitted() {
		require.NotNil(t, request.Change.Spec.Egress, request.Op)
	}
}
