package guest

import (
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/respawn/respawn/sandbox"
)

// These bounds keep an agent's list of commands within one answer.
const (
	maxSlashCommands     = 200
	maxSlashCommandBytes = 100
)

func (s *server) storeSlashCommands(agentName string, offered []sandbox.Command) {
	commands := []sandbox.Command{} // nil would mean that the agent has not said which it has
	for _, command := range firstN(offered, maxSlashCommands) {
		commands = append(commands, sandbox.Command{
			Name:        s.secrets.maskAndTruncate(command.Name, maxSlashCommandBytes),
			Description: s.secrets.maskAndTruncate(command.Description, maxSlashCommandBytes),
		})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.slashCommands[agentName] = commands
}

func (s *server) listSlashCommands(_ context.Context, agentName string) ([]sandbox.Command, error) {
	return s.slashCommandsOf(agentName), nil
}

// slashCommandsOf returns nil for an agent that has not said which it has.
func (s *server) slashCommandsOf(agentName string) []sandbox.Command {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.slashCommands[agentName]
}

var slashWord = regexp.MustCompile(`^/([\w:$-]+)(?:\s|$)`)

// isSlashCommand tells one of an agent's commands from a prompt that starts with a path.
func (s *server) isSlashCommand(ctx context.Context, a *agent, prompt string) bool {
	match := slashWord.FindStringSubmatch(prompt)
	if match == nil {
		return false
	}
	name := match[1]
	launch := a.input.Launch
	if s.slashCommandsOf(launch.Name) == nil { // an agent sends its list a moment after a session opens
		a.awaitSilence(ctx, time.Second)
	}
	for _, offered := range s.slashCommandsOf(launch.Name) {
		if offered.Name == name {
			return true
		}
	}
	return slices.Contains(launch.UnlistedCommands, name)
}
