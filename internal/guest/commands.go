package guest

import (
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/respawn/respawn/sandbox"
)

// Bounds that keep an agent's list of commands within one answer.
const (
	maxCommands    = 200
	maxCommandText = 100
)

func (s *server) keepCommands(agent string, offered []sandbox.Command) {
	kept, masks := []sandbox.Command{}, s.secrets.masks()
	for _, command := range offered[:min(len(offered), maxCommands)] {
		kept = append(kept, sandbox.Command{
			Name:        clip(masks.String(command.Name), maxCommandText),
			Description: clip(masks.String(command.Description), maxCommandText),
		})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.commands[agent] = kept
}

func (s *server) listCommands(_ context.Context, agent string) ([]sandbox.Command, error) {
	return s.commandsOf(agent), nil
}

// commandsOf returns nil for an agent that has not said which it has.
func (s *server) commandsOf(agent string) []sandbox.Command {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.commands[agent]
}

var slashWord = regexp.MustCompile(`^/([\w:$-]+)(?:\s|$)`)

// isCommand tells one of an agent's commands from a prompt that starts with a path.
func (s *server) isCommand(ctx context.Context, a *agent, prompt string) bool {
	match := slashWord.FindStringSubmatch(prompt)
	if match == nil {
		return false
	}
	launch := a.input.Launch
	if s.commandsOf(launch.Name) == nil { // the list follows the opening of a session
		a.settle(ctx, time.Second)
	}
	offered := slices.ContainsFunc(s.commandsOf(launch.Name), func(c sandbox.Command) bool { return c.Name == match[1] })
	return offered || slices.Contains(launch.UnlistedCommands, match[1])
}
