package testsuite_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func TestAFixedWordMayBeWrittenInAnyCase(t *testing.T) {
	t.Parallel()
	t.Run("a worker's flags", func(t *testing.T) {
		w := onProcesses(t, "--runtime", "Process", "--log-format", "JSON")
		w.create("web")
		require.Contains(t, w.logs(), `"msg":`)
	})

	w := onProcesses(t)
	for name, create := range map[string]func(w *world){
		"file": func(w *world) {
			w.ok("create", "file", "-f", w.write("spec.yaml", "agent: Scripted\nnetwork: Default\nturn_timeout: Never\n"))
		},
		"flags": func(w *world) {
			w.ok("create", "flags", "--agent", "SCRIPTED", "--network", "DEFAULT", "--turn-timeout", "NEVER")
		},
		"http": func(w *world) {
			w.api(200, "POST /sandboxes",
				`{"name": "http", "spec": {"agent": "Scripted", "network": "Default", "turn_timeout": "Never"}}`)
		},
		"go": func(w *world) {
			spec := sandbox.Spec{Agent: sandbox.Agent{Name: "Scripted"}, Network: "Default", TurnTimeout: sandbox.Never}
			_, err := w.client().Create(w.Context(), "go", spec)
			require.NoError(w, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := w.in(t)
			create(w)
			spec := w.status(name).Spec
			require.Equal(t, sandbox.Scripted, spec.Agent.Name)
			require.Equal(t, sandbox.NetworkDefault, spec.Network)
			require.Equal(t, sandbox.Never, spec.TurnTimeout)
		})
	}

	t.Run("later changes", func(t *testing.T) {
		w := w.in(t)
		w.create("web", "--model", "large", "-e", "Kept=1", "-e", "kept=2")
		require.Equal(t, "codex", w.operate("new", "web/other", "--agent", "Codex").Made.Agent)
		require.Contains(t, w.fails(2, "set", "web", "--network", "Host").Message, "host's network")
		changed, err := w.client().Set(t.Context(), "web", starter.Change{Unset: []string{"Model", "Env.Kept"}})
		require.NoError(t, err)
		require.Empty(t, changed.Spec.Model)
		require.Equal(t, map[string]string{"kept": "2"}, changed.Spec.Env)
	})
}
