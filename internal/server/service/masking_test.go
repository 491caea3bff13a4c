package service_test

import (
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/service"
	"github.com/respawn/respawn/internal/server/service/servicetest"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

const withSecret = "the key is " + servicetest.SecretValue + " for now"

func requireMasked(t *testing.T, text string) {
	t.Helper()
	require.Contains(t, text, "the key is ")
	require.NotContains(t, text, servicetest.SecretValue)
}

func withoutSecrets(record *records.Sandbox) { record.Settings.Spec.Secrets = nil }

func TestASecretInAPromptOrASteeringMessageIsMasked(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	f.AddSandbox("web")
	_, err := f.Prompt(t.Context(), detached, web, withSecret)
	require.NoError(t, err)
	_, err = f.Steer(t.Context(), detached, web, api.SteerInputBody{Text: withSecret})
	require.NoError(t, err)

	require.Len(t, f.Temporal.Submitted(), 2)
	for _, request := range f.Temporal.Submitted() {
		requireMasked(t, request.Prompt.Preview)
		requireMasked(t, f.Uploaded("web", request.Prompt.Upload))
	}
}

func TestASecretInATitleIsMasked(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	f.AddSandbox("web")
	create := api.CreateInputBody{Name: "new", Title: withSecret}
	create.Spec.Secrets = []string{servicetest.SecretName}
	titled := api.Overrides{Title: withSecret}

	_, err := f.Create(t.Context(), detached, create)
	require.NoError(t, err)
	_, err = f.NewConversation(t.Context(), detached, "web", api.NewInputBody{Name: "idea", Overrides: titled})
	require.NoError(t, err)
	_, err = f.Fork(t.Context(), detached, web, api.ForkInputBody{To: "web/idea", Overrides: titled})
	require.NoError(t, err)

	require.Len(t, f.Temporal.Submitted(), 3)
	for _, request := range f.Temporal.Submitted() {
		requireMasked(t, request.Origin.Title)
	}
}

func TestAForkIsMaskedWithTheSecretsOfItsSource(t *testing.T) {
	t.Parallel()
	for _, to := range []string{"web", "other", "new"} {
		t.Run("into "+to, func(t *testing.T) {
			t.Parallel()
			f := servicetest.New(t)
			f.AddSandbox("web")
			f.AddSandbox("other", withoutSecrets)
			thread := "@@ turn\n@@ user\n" + withSecret + "\n"

			_, err := f.Fork(t.Context(), detached, web, api.ForkInputBody{To: to + "/a", Summary: withSecret})
			require.NoError(t, err)
			_, err = f.Fork(t.Context(), detached, web, api.ForkInputBody{To: to + "/b", Thread: thread})
			require.NoError(t, err)

			requests := f.Temporal.Submitted()
			requireMasked(t, f.Uploaded(to, requests[0].Origin.Summary))
			requireMasked(t, f.Uploaded(to, requests[1].Origin.Thread))
		})
	}
}

func TestASecretOfPendingSettingsIsMasked(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	f.AddSandbox("web", func(record *records.Sandbox) { record.Pending = new(record.Settings) }, withoutSecrets)
	_, err := f.Prompt(t.Context(), detached, web, withSecret)
	require.NoError(t, err)
	requireMasked(t, f.Uploaded("web", f.OnlyRequest().Prompt.Upload))
}

func TestASecretThatTheSandboxDoesNotGetIsLeftAlone(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	f.AddSandbox("web", withoutSecrets)
	_, err := f.Prompt(t.Context(), detached, web, withSecret)
	require.NoError(t, err)
	require.Equal(t, withSecret, f.Uploaded("web", f.OnlyRequest().Prompt.Upload))
}

func TestEverySecretIsMaskedForASandboxThatIsUnknown(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	uploaded, err := f.UploadText(t.Context(), "web", api.UploadPrompt, withSecret)
	require.NoError(t, err)
	requireMasked(t, uploaded.Preview)
	requireMasked(t, f.Uploaded("web", uploaded.Checksum))
}

func TestAPromptWaitsForTheRecordOfASandboxThatIsBeingMade(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := servicetest.New(t)
		f.Temporal.Progress[wire.EntityID("web")] = dispatch.Progress{Running: true}
		done := make(chan error)
		go func() {
			_, err := f.Prompt(t.Context(), detached, web, withSecret)
			done <- err
		}()
		time.Sleep(time.Second)
		require.Empty(t, f.Temporal.Submitted())

		f.AddSandbox("web")
		require.NoError(t, <-done)
		requireMasked(t, f.Uploaded("web", f.OnlyRequest().Prompt.Upload))
	})
}

func TestNothingIsSubmittedIfTheSecretsCannotBeRead(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	f.AddSandbox("web")
	breakSecrets(t, f)
	_, err := f.Prompt(t.Context(), service.Call{}, sandbox.Ref{Sandbox: "web"}, withSecret)
	require.Error(t, err)
	require.Empty(t, f.Temporal.Submitted())
}

// breakSecrets puts a folder in the place of the worker's secrets file.
func breakSecrets(t *testing.T, f *servicetest.Fixture) {
	t.Helper()
	require.NoError(t, os.Remove(f.Secrets.File))
	require.NoError(t, os.Mkdir(f.Secrets.File, 0o700))
}
