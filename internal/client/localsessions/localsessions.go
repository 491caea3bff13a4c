// Package localsessions finds and adds sessions in the state folders of the user's own Claude Code and Codex.
package localsessions

import (
	"os"
	"path/filepath"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/internal/transcript/mask"
	"github.com/respawn/respawn/sandbox"
)

// program is an agent's CLI, as it is on the user's machine.
type program struct {
	// stateEnv names its state folder, which is otherwise defaultState in the user's home.
	stateEnv, defaultState string
	loginFile              string
	// resume is the command that takes a session's id.
	resume string
}

var programs = map[sandbox.AgentName]program{
	sandbox.Claude: {
		stateEnv:     "CLAUDE_CONFIG_DIR",
		defaultState: ".claude",
		loginFile:    ".credentials.json",
		resume:       "claude --resume",
	},
	sandbox.Codex: {stateEnv: "CODEX_HOME", defaultState: ".codex", loginFile: "auth.json", resume: "codex resume"},
}

func (p program) stateFolder() (string, error) {
	if folder := os.Getenv(p.stateEnv); folder != "" {
		return filepath.Abs(folder)
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, p.defaultState), err
}

// realPath returns a folder's name as the agents know it.
func realPath(folder string) (string, error) {
	absolute, err := filepath.Abs(folder)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// Logins returns the agents' keys and logins on this machine, which a worker does not know and so cannot mask.
// A session has them if a tool ever printed them.
func Logins() mask.Set {
	var values []string
	for agent, program := range programs {
		for _, name := range agents.Credentials(sandbox.Agent{Name: agent}) {
			values = append(values, os.Getenv(name))
		}
		if folder, err := program.stateFolder(); err == nil {
			login, _ := os.ReadFile(filepath.Join(folder, program.loginFile)) // Many have no such file.
			values = append(values, string(login))
		}
	}
	return mask.Set{}.With(values...)
}
