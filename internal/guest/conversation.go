package guest

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// conversation is a conversation's state folder, its agent while one runs, and its newest turn.
type conversation struct {
	*server
	id string
	// busy lets one call at a time start the agent or touch the session files.
	busy  sync.Mutex
	agent atomic.Pointer[agent]
	turn  atomic.Pointer[turn]
	// own is a turn that the agent began, until it has its number.
	own atomic.Pointer[turn]
	// endedJobs are those that the agent has yet to be told of. The server's mu guards it.
	endedJobs []string
}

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

// home is the agent's state folder.
func (c *conversation) home() string { return filepath.Join(c.state, "agents", c.id) }

// notes returns a path among the guest's own files about the conversation.
func (c *conversation) notes(names ...string) string {
	return c.private("conversations", c.id, filepath.Join(names...))
}

func (c *conversation) makeFolders() error {
	return errors.Join(os.MkdirAll(c.notes(), 0o700), os.MkdirAll(filepath.Dir(c.home()), 0o755), c.account.mkdir(c.home(), 0o700))
}

// stored returns the session that the state folder holds. Like a volume's marker it is written
// last, so a folder that is half restored holds none.
func (c *conversation) stored() (session guestapi.Session) {
	data, err := os.ReadFile(c.notes("session.json"))
	if err != nil || json.Unmarshal(data, &session) != nil {
		return guestapi.Session{}
	}
	return session
}

func (c *conversation) setStored(session guestapi.Session) error {
	data, err := json.Marshal(session)
	if err != nil {
		return err
	}
	return c.account.write(c.notes(), "session.json", data, 0o600)
}

func (c *conversation) sessionTree(sessionFiles []string) checkpoint.Tree {
	return checkpoint.Tree{
		Dir: c.home(), Cache: c.notes("cache"), NoLinks: true, Owner: &c.account.Owner,
		MaxBytes: sandbox.MaxSessionBytes, MaxFiles: sandbox.MaxSessionFiles,
		Skip:   func(path string, isDir bool) bool { return !agents.Allows(sessionFiles, path, isDir) },
		Filter: c.secrets.masks().Reader,
	}
}

// clearSession ends the agent and takes the session out of the state folder. The caller holds busy.
func (c *conversation) clearSession(sessionFiles []string) error {
	c.stopAgent()
	if err := c.makeFolders(); err != nil {
		return err
	}
	if err := os.Remove(c.notes("session.json")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return c.sessionTree(sessionFiles).Clear()
}

func (c *conversation) pack(ctx context.Context, in guestapi.PackInput, output io.Writer) error {
	c.busy.Lock()
	defer c.busy.Unlock()
	session := c.stored()
	if session.ID == "" {
		return sandbox.CodeNotFound.Errorf("the state folder holds no session")
	}
	if a := c.agent.Load(); a != nil {
		if err := c.maskRefreshedLogins(a.input.Launch); err != nil {
			return err
		}
	}
	_, err := writeLayer(c.working(ctx, c.sessionTree(in.Tree.SessionFiles)), in, guestapi.Packed{Session: session}, output)
	if sandbox.CodeOf(err) != "" {
		return sandbox.CodeFailed.Errorf("the agent's session cannot be saved: %v", err)
	}
	return err
}

func (c *conversation) unpack(ctx context.Context, in guestapi.UnpackInput, layers io.Reader) error {
	c.busy.Lock()
	defer c.busy.Unlock()
	if c.turn.Load().live() {
		return errors.New("the conversation has a live turn")
	}
	if err := c.clearSession(in.Tree.SessionFiles); err != nil {
		return err
	}
	if err := c.working(ctx, c.sessionTree(in.Tree.SessionFiles)).Restore(in.Layers, layers); err != nil {
		return err
	}
	return c.setStored(in.Session)
}

// interrupt ends the live turn and the agent.
func (c *conversation) interrupt() {
	c.turn.Load().stop(sandbox.Interrupted)
	c.own.Load().stop(sandbox.Interrupted)
	c.stopAgent()
}

func (c *conversation) stopAgent() {
	if a := c.agent.Load(); a != nil {
		c.dismiss(a)
	}
}

func (s *server) forget(_ context.Context, id string) (guestapi.None, error) {
	c := s.conversation(id)
	c.interrupt()
	s.mu.Lock()
	delete(s.conversations, id)
	s.mu.Unlock()
	return guestapi.None{}, errors.Join(os.RemoveAll(c.home()), os.RemoveAll(c.notes()))
}
