package testsuite_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// waysIn each put a value, that of the secret NPM_TOKEN, into text for respawn to store. The sandbox
// web names that secret and has one turn.
var waysIn = map[string]func(w *world, value string){
	"an edited thread for a new sandbox": func(w *world, value string) {
		w.ok("fork", "web", "edited", "--from-file", w.write("thread.txt", "@@ turn\n@@ user\nUse "+value))
		require.Equal(w, "Use "+masked(value), w.turns("edited")[0].Prompt)
	},
	"a summary for a new sandbox": func(w *world, value string) {
		w.ok("fork", "web", "summed-up", "--summary", "--from-file", w.write("summary.txt", "Use "+value))
	},
	"an edited thread from a client that names no source": func(w *world, value string) {
		uploaded := w.api(200, "POST /sandboxes/unannounced/uploads?kind=thread", "\n@@ turn\n@@ user\nUse "+value)
		origin := wire.Origin{From: sandbox.Ref{Sandbox: "web"}, Thread: field(uploaded, "checksum")}
		request := wire.Request{ID: "fork", Op: wire.Fork, Sandbox: "unannounced", Origin: origin}
		_, err := w.dispatcher().Run(w.Context(), request)
		require.NoError(w, err)
	},
	"a prompt right after a detached create": func(w *world, value string) {
		client := w.client()
		spec := sandbox.Spec{Agent: sandbox.Agent{Name: sandbox.Scripted}, Secrets: []string{"NPM_TOKEN"}}
		_, err := client.Create(w.Context(), "early", spec, starter.Detach(), starter.Brief())
		require.NoError(w, err)
		_, err = client.Prompt(w.Context(), sandbox.Ref{Sandbox: "early"}, "Use "+value)
		require.NoError(w, err)
	},
	"the message and title that start an OpenHands conversation": func(w *world, value string) {
		task := w.api(200, "POST /app-conversations", fmt.Sprintf(`{"title": %[1]q,
			"spec": {"agent": "scripted", "secrets": ["NPM_TOKEN"]},
			"initial_message": {"content": [{"text": %[1]q}]}}`, "Use "+value))
		name, _, _ := strings.Cut(field(task, "id"), ".")
		testenv.Eventually(w, "the message has run", func() bool {
			return strings.Contains(w.run("log", name).stdout, "Use ")
		})
		require.Equal(w, "Use "+masked(value), w.status(name).Conversations[0].Title)
	},
	"the titles of a new conversation and of a fork": func(w *world, value string) {
		w.api(200, "POST /sandboxes/web/conversations", `{"name": "titled", "title": "`+value+`"}`)
		w.api(200, "POST /sandboxes/web/conversations/main/fork", `{"to": "titled", "title": "`+value+`"}`)
	},
}

func masked(value string) string { return strings.Repeat("*", len(value)) }

// secretSources each start a worker that reads its secrets from secrets.env, in its own way.
var secretSources = map[string]func(*testing.T) *world{
	"file": func(t *testing.T) *world { return onProcesses(t) },
	"command": func(t *testing.T) *world {
		return onProcesses(t, "--secret-command", `sed -n "s/^$SECRET_NAME=//p" "$HOME/secrets.env" | grep .`)
	},
}

func TestASecretIsMaskedOnEveryWayIn(t *testing.T) {
	t.Parallel()
	for source, start := range secretSources {
		t.Run(source, func(t *testing.T) {
			w := start(t)
			w.write("secrets.env", "NPM_TOKEN=the-first-value")
			w.create("web", "--secret", "NPM_TOKEN")
			w.prompt("web", "hello")
			count := 0
			for name, send := range waysIn {
				count++
				value := fmt.Sprintf("made-up-value-%d", count)
				t.Run(name, func(t *testing.T) {
					w := w.in(t)
					w.write("secrets.env", "NPM_TOKEN="+value)
					send(w, value)
					w.requireNoSecret(value)
				})
			}

			t.Run("the login of a conversation's own agent", func(t *testing.T) {
				const login = "made-up-login"
				w := w.in(t)
				w.write("secrets.env", "NPM_TOKEN=the-first-value\nGEMINI_API_KEY="+login)
				w.api(200, "POST /sandboxes/web/conversations", `{"name": "own", "agent": "gemini", "title": "`+login+`"}`)
				for _, query := range []string{"", "&conversation=own", "&conversation=yet-to-be-made"} {
					uploaded := w.api(200, "POST /sandboxes/web/uploads?kind=prompt"+query, "Use "+login)
					require.Equal(t, "Use "+masked(login), field(uploaded, "preview"), query)
				}
				w.requireNoSecret(login)
			})
		})
	}
}

func TestAPromptAsksTheSecretCommandOnlyForItsOwnSecrets(t *testing.T) {
	t.Parallel()
	w := onProcesses(t, "--secret-command", `echo "$SECRET_NAME" >> "$HOME/asked"; exit 1`)
	w.create("web")
	w.prompt("web", "hello")
	w.ok("new", "web/other", "--agent", "gemini")
	w.prompt("web", "hello again")
	require.Empty(t, w.file("asked"))
}
