package guest

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// conversation is a conversation's state folder, its agent or its terminal while one runs, and its newest turn.
type conversation struct {
	server *server
	id     string

	// callMu lets one call at a time start the agent or a turn, or touch the session files.
	callMu   sync.Mutex
	agent    atomic.Pointer[agent]
	terminal atomic.Pointer[terminal]
	turn     atomic.Pointer[turn]

	// ownTurnMu is held while an own turn begins, gets its number or is listed.
	ownTurnMu sync.Mutex
	// unnumberedTurn is the newest own turn, until a worker has given it a number.
	unnumberedTurn atomic.Pointer[turn]

	endedJobsMu sync.Mutex
	// endedJobs names the jobs that were ended, and that the agent has yet to be told of.
	endedJobs []string
}

// conversation returns the conversation with this id, and makes it if the guest has not yet seen it.
func (s *server) conversation(id string) *conversation {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conversations[id] == nil {
		s.conversations[id] = &conversation{server: s, id: filepath.Base(id)}
	}
	return s.conversations[id]
}

func (s *server) allConversations() []*conversation {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.conversations))
}

// agentHome returns the agent's state folder, which has its configuration and its session files.
func (c *conversation) agentHome() string { return filepath.Join(c.server.stateDir, "agents", c.id) }

// privatePath returns a path among the guest's own files about the conversation.
func (c *conversation) privatePath(names ...string) string {
	return c.server.privatePath("conversations", c.id, filepath.Join(names...))
}

func (c *conversation) makeFolders() error {
	if err := os.MkdirAll(c.privatePath(), 0o700); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(c.agentHome()), 0o755); err != nil {
		return err
	}
	return c.server.account.mkdir(c.agentHome(), 0o700)
}

// interrupt ends the live turn, and the agent or the terminal.
func (c *conversation) interrupt() {
	c.terminal.Load().close(stopCause{reason: sandbox.Interrupted})
	c.turn.Load().stop(sandbox.Interrupted)
	c.unnumberedTurn.Load().stop(sandbox.Interrupted)
	c.stopCurrentAgent()
}

func (s *server) forget(_ context.Context, id string) (guestapi.None, error) {
	c := s.conversation(id)
	c.interrupt()
	s.mu.Lock()
	delete(s.conversations, id)
	s.mu.Unlock()
	homeErr := os.RemoveAll(c.agentHome())
	privateErr := os.RemoveAll(c.privatePath())
	return guestapi.None{}, errors.Join(homeErr, privateErr)
}
