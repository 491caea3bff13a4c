package testsuite_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// A result says what happened.

func TestAProvidersFailureIsTheTurnsFailure(t *testing.T) {
	t.Parallel()
	type outcome struct {
		reason sandbox.StopReason
		says   string
	}
	failed := func(says string) outcome { return outcome{sandbox.AgentFailed, says} }
	for agent, outcomes := range map[sandbox.AgentName]map[string]outcome{
		sandbox.Claude: {
			"400":     failed("says 400"),
			"401":     failed("says 401"),
			"429":     failed("429"),
			"500":     failed("says 500"),
			"cut":     failed("onnection"),
			"refusal": {sandbox.Refusal, "declined"},
			"length":  failed("output token"),
			"context": failed("too long"),
		},
		sandbox.Codex: {
			"400":     failed("says 400"),
			"401":     failed("Authentication"),
			"429":     failed("429"),
			"500":     failed("demand"),
			"cut":     failed("disconnected"),
			"refusal": failed("content_filter"),
			"length":  failed("max_output_tokens"),
			"context": failed("context window"),
		},
		// Gemini's CLI passes an answer that reached its limit off as whole, so "length" cannot be seen.
		sandbox.Gemini: {
			"400":     failed("says 400"),
			"401":     failed("says 401"),
			"429":     failed("429"),
			"500":     failed("says 500"),
			"cut":     failed("terminated"),
			"refusal": failed("no answer"),
			"context": failed("too long"),
		},
	} {
		t.Run(string(agent), func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			fewRetries := filepath.Dir(l.write("config/settings.json", `{"general": {"maxAttempts": 1}}`))
			l.createAgent("web", agent, "--agent-config", fewRetries, "-e", "CLAUDE_CODE_MAX_RETRIES=1")
			l.prompt("web", "The codeword is PELICAN.")
			for _, fault := range slices.Sorted(maps.Keys(outcomes)) {
				r := l.run("prompt", "web", "--json", "FAIL["+fault+"]")
				assert.Equal(t, 1, r.code, fault)
				assert.Equal(t, outcomes[fault].reason, parse[starter.Reply](l.world, r).StopReason, fault)
				assert.Contains(t, field(r.stdout, "error.message"), outcomes[fault].says, fault)
			}
			l.prompt("web", "FAIL[none]")
			l.ok("set", "web", "--turn-timeout", "5s", "--restart")
			stalled := l.exits(1, "prompt", "web", "--json", "FAIL[stall]")
			require.Equal(t, sandbox.TimedOut, parse[starter.Reply](l.world, stalled).StopReason)
			l.ok("set", "web", "--turn-timeout", "1h", "--restart")
			require.Equal(t, sandbox.EndTurn, l.prompt("web", "FAIL[none] Go on.").StopReason)
		})
	}
}

func TestATurnThatTheAgentCutsShortFailsInTheAgentsOwnWord(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web", w.awkward("")...)
	for _, reason := range []sandbox.StopReason{"refusal", "max_tokens", "max_turn_requests", "its_own"} {
		w.sh("web", "echo "+string(reason)+" > ../model-fault")
		r := w.exits(1, "prompt", "web", "--json", "Hello.")
		require.Equal(t, reason, parse[starter.Reply](w, r).StopReason)
		require.Contains(t, r.stderr, "was cut short")
	}
	w.sh("web", "echo broken > ../model-fault")
	w.exits(1, "prompt", "web", "Hello.")
	w.ok("prompt", "web", "Hello.")
}

func TestSetupsExportsAndSlashCommandsReachEveryAgent(t *testing.T) {
	t.Parallel()
	for agent, command := range map[sandbox.AgentName][2]string{
		sandbox.Claude: {"/context", "Context Usage"},
		sandbox.Codex:  {"/status", "Token usage"},
		sandbox.Gemini: {"/about", "Version"},
	} {
		t.Run(string(agent), func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			const setup = "echo 'export PATH=/usr/local/bin:/usr/bin' > /etc/profile\nexport PATH=/opt/tools:$PATH"
			l.createAgent("web", agent, l.script(setup))
			l.prompt("web", "RUN[printenv PATH > path]NUR")
			require.Contains(t, l.sh("web", "cat path"), "/opt/tools")

			l.ok("recycle", "web")
			require.Contains(t, l.prompt("web", command[0]).Reply, command[1], "a notice does not stand in its way")
			l.prompt("web", "/tmp is where we were.")
			require.Contains(t, l.heard("where we were").Body, "The sandbox was rebuilt")
			require.Contains(t, l.api(200, "GET /sandboxes/web/conversations/main/commands", ""), `"name":"`+command[0][1:]+`"`)
		})
	}
}

func TestARepeatedRequestSaysThatItsSandboxHasBeenRemoved(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	create := w.creating("web", "--request-id", "first")
	w.ok(create...)
	w.ok("rm", "web", "--yes", "--request-id", "last")
	require.Contains(t, w.exits(3, create...).stderr, "has since been removed")
	w.ok("rm", "web", "--yes", "--request-id", "last")
	w.create("web")
	require.Contains(t, w.fails(3, create...).Message, "has since been removed")
}

func TestNoticesAreAboutTheConversationThatWasAskedFor(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web")
	w.plant("web", "A", "B")
	w.ok("fork", "web", "web/lean", "--drop", "1")
	w.ok("recycle", "web")
	require.Contains(t, w.ok("resume", "web").stderr, "bootstrap from the transcript in web/lean")
	w.ok("recycle", "web")
	said := w.ok("prompt", "web", askCodeword).stderr
	require.Contains(t, said, "memory native")
	require.NotContains(t, said, "bootstrap")
}

func TestACommandThatWakesItsSandboxShowsTheStepsOnATerminalAlone(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web", w.script("echo installing"))
	w.ok("stop", "web")
	require.Empty(t, w.ok("exec", "web", "--", "true").stderr)
	w.ok("stop", "web")
	shown := w.onTerminal(nil, "exec", "web", "--", "echo", "woken").expect("", "woken")
	require.Contains(t, shown, "Running setup")
	require.Contains(t, shown, "installing")
}

func TestAnAgentThatStopsReadingBeforeItExitsIsQuoted(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	script := w.write("agent.sh", `read -r request
exec <&-
echo '{"jsonrpc":"2.0","id":0,"result":{"protocolVersion":1}}'
echo 'no licence' >&2
sleep 0.1
exit 3
`)
	spec := w.write("spec.yaml", fmt.Sprintf("agent: {command: [sh, %q]}\n", script))
	require.Contains(t, w.fails(1, "create", "web", "-f", spec).Message, "it exited 3: no licence")
}
