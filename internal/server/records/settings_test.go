package records_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

func localSettings() records.Settings {
	return records.Settings{
		Spec:    sandbox.Spec{Model: "opus", Repo: "./project", Setup: "./setup.sh"}.WithDefaults(),
		Uploads: sandbox.Uploads{Repo: "repo-sum", Setup: "setup-sum"},
	}
}

func changed(t *testing.T, change records.Settings, unset ...string) records.Settings {
	t.Helper()
	settings, err := localSettings().With(change, unset)
	require.NoError(t, err)
	return settings
}

func TestLabelsIdlePolicyAndExclusionsHoldAtOnce(t *testing.T) {
	t.Parallel()
	wanted := changed(t, records.Settings{Spec: sandbox.Spec{
		Labels:     map[string]string{"team": "web"},
		Idle:       sandbox.Idle{Pause: sandbox.Never},
		Checkpoint: sandbox.CheckpointPolicy{Exclude: []string{"build"}},
	}})
	record := records.Sandbox{Settings: localSettings()}.WithWanted(wanted)
	assert.Equal(t, wanted, record.Settings)
	assert.Nil(t, record.Pending)
	assert.Empty(t, record.ApplyWith())
}

func TestOtherSettingsWaitForTheCommandThatAppliesThem(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change records.Settings
		want   sandbox.Applier
	}{
		"a model":             {records.Settings{Spec: sandbox.Spec{Model: "sonnet"}}, sandbox.ByRestart},
		"a new setup script":  {records.Settings{Uploads: sandbox.Uploads{Setup: "new"}}, sandbox.ByRestart},
		"a branch":            {records.Settings{Spec: sandbox.Spec{Branch: "next"}}, sandbox.ByReset},
		"a newer local clone": {records.Settings{Uploads: sandbox.Uploads{Repo: "new"}}, sandbox.ByReset},
	} {
		wanted := changed(t, c.change)
		record := records.Sandbox{Settings: localSettings()}.WithWanted(wanted)
		assert.Equal(t, localSettings(), record.Settings, name)
		assert.Equal(t, wanted, record.Wanted(), name)
		assert.Equal(t, c.want, record.ApplyWith(), name)
	}
}

func TestGoingBackToTheSettingsInForceLeavesNothingPending(t *testing.T) {
	t.Parallel()
	failed := changed(t, records.Settings{Spec: sandbox.Spec{Image: "missing"}})
	record := records.Sandbox{Settings: localSettings(), Pending: &failed, PendingFailed: true}
	wanted := localSettings()
	wanted.Spec.Env = map[string]string{} // This is what unsetting the last variable leaves.

	record = record.WithWanted(wanted)
	assert.Nil(t, record.Pending)
	assert.False(t, record.PendingFailed)
}

func TestAnotherAgentDoesNotInheritTheModel(t *testing.T) {
	t.Parallel()
	for agent, want := range map[sandbox.AgentName]string{sandbox.Claude: "opus", sandbox.Codex: ""} {
		settings := changed(t, records.Settings{Spec: sandbox.Spec{Agent: sandbox.Agent{Name: agent}}})
		assert.Equal(t, want, settings.Spec.Model, agent)
	}
}

func TestAnUploadIsDroppedOnceTheSpecHasNoUseForIt(t *testing.T) {
	t.Parallel()
	assert.Equal(t, []string{"repo-sum"}, changed(t, records.Settings{}, "setup").Files())
	toURL := records.Settings{Spec: sandbox.Spec{Repo: "https://example.com/project"}}
	assert.Equal(t, []string{"setup-sum"}, changed(t, toURL).Files())
}

func TestAnInstallsScriptIsReplacedAndItsKeyAddedTo(t *testing.T) {
	t.Parallel()
	install := func(script, key string) records.Settings {
		return records.Settings{
			Spec:    sandbox.Spec{Install: sandbox.Install{Script: script, Key: []string{key}}},
			Uploads: sandbox.Uploads{Install: script + "-sum"},
		}
	}
	settings, err := changed(t, install("first", "go.mod")).With(install("second", "go.sum"), nil)
	require.NoError(t, err)
	key := []string{"go.mod", "go.sum"}
	require.Equal(t, sandbox.Install{Script: "second", Key: key}, settings.Spec.Install)

	for field, want := range map[string]struct {
		install sandbox.Install
		files   []string
	}{
		"install":        {sandbox.Install{}, []string{"repo-sum", "setup-sum"}},
		"install.script": {sandbox.Install{Key: key}, []string{"repo-sum", "setup-sum"}},
		"install.key":    {sandbox.Install{Script: "second"}, []string{"repo-sum", "setup-sum", "second-sum"}},
	} {
		left, err := settings.With(records.Settings{}, []string{field})
		require.NoError(t, err)
		assert.Equal(t, want.install, left.Spec.Install, field)
		assert.Equal(t, want.files, left.Files(), field)
	}
}
