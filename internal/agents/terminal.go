package agents

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/respawn/respawn/sandbox"
)

// Terminal says how to run an agent's own terminal interface unattended, and with none of its first-run dialogs.
type Terminal struct {
	Command []string
	// Resume, with a session's id after it, is added to the command to go on with that session.
	Resume []string
	// Settings is as [Launch.Settings], and comes on top of those.
	Settings map[string]json.RawMessage
}

// terminals makes each agent's Terminal from the environment that it will have, and its working folder.
var terminals = map[sandbox.AgentName]func(env map[string]string, dir string) Terminal{
	sandbox.Claude: claudeTerminal,
	sandbox.Codex:  codexTerminal,
	sandbox.Gemini: func(map[string]string, string) Terminal {
		return Terminal{Command: []string{"gemini", "--yolo"}, Resume: []string{"--resume"}}
	},
	sandbox.Scripted: func(map[string]string, string) Terminal {
		return Terminal{Command: []string{Guest, "scripted-terminal"}}
	},
}

// CheckTerminal refuses an agent whose terminal interface respawn does not know.
func CheckTerminal(agent sandbox.Agent) error {
	if terminals[agent.Name] == nil {
		return sandbox.CodeInvalid.Errorf(
			"only a built-in agent's terminal can be attached to, and %q is none; use: respawn chat", agent)
	}
	return nil
}

// TerminalFor is for an agent that passes [CheckTerminal].
func TerminalFor(agent sandbox.AgentName, env map[string]string, dir string) Terminal {
	return terminals[agent](env, dir)
}

// claudeKeyTail is how much of the end of an API key Claude Code keeps, to know that its use was agreed to.
const claudeKeyTail = 20

func claudeTerminal(env map[string]string, dir string) Terminal {
	key := env["ANTHROPIC_API_KEY"]
	state := fmt.Appendf(nil, `{
		"hasCompletedOnboarding": true,
		"customApiKeyResponses": {"approved": [%s]},
		"projects": {%s: {"hasTrustDialogAccepted": true}}}`,
		quoteJSON(key[max(len(key)-claudeKeyTail, 0):]), quoteJSON(dir))
	return Terminal{
		Command: []string{"claude-agent-acp", "--cli", "--dangerously-skip-permissions"},
		Resume:  []string{"--resume"},
		Settings: map[string]json.RawMessage{
			".claude.json":  state,
			"settings.json": []byte(`{"skipDangerousModePermissionPrompt": true}`),
		},
	}
}

// codexTerminal passes CODEX_CONFIG on as flags, since only the adapter reads that variable.
func codexTerminal(env map[string]string, dir string) Terminal {
	command := []string{"codex-acp", "cli", "--dangerously-bypass-approvals-and-sandbox"}
	command = append(command, codexOverrides(nil, json.RawMessage(env["CODEX_CONFIG"]))...)
	command = append(command, "-c", fmt.Sprintf(`projects={%s={trust_level="trusted"}}`, quoteJSON(dir)))
	return Terminal{Command: command, Resume: []string{"resume"}}
}

// codexOverrides returns a flag for each value under a path. Codex reads the values as TOML, in which JSON's
// strings, numbers, booleans and lists mean the same.
func codexOverrides(path []string, value json.RawMessage) []string {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(value, &fields); err != nil {
		return []string{"-c", strings.Join(path, ".") + "=" + string(value)}
	}
	var flags []string
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		flags = append(flags, codexOverrides(append(slices.Clip(path), key), fields[key])...)
	}
	return flags
}

func quoteJSON(text string) []byte {
	quoted, _ := json.Marshal(text) // strings always encode
	return quoted
}
