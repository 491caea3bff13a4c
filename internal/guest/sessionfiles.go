package guest

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// sessionRecord is the guest's own file that says which session the state folder holds. Like a
// volume's marker it is written last, so a folder that is half restored holds none.
const sessionRecord = "session.json"

// storedSession returns the session that the state folder holds, or one with no ID.
func (c *conversation) storedSession() guestapi.Session {
	data, err := os.ReadFile(c.privatePath(sessionRecord))
	if err != nil {
		return guestapi.Session{}
	}
	var session guestapi.Session
	if err := json.Unmarshal(data, &session); err != nil {
		return guestapi.Session{}
	}
	return session
}

func (c *conversation) storeSession(session guestapi.Session) error {
	data, err := json.Marshal(session)
	if err != nil {
		return err
	}
	return c.server.account.writeFile(c.privatePath(), sessionRecord, data, 0o600)
}

// updateSession applies change to the session of a running agent, and stores the result. A newID
// other than "" says that the agent now writes to that session.
func (c *conversation) updateSession(a *agent, newID string, change func(*guestapi.Session)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	session := &a.attachment.Session
	previousTurn := session.Turn
	if newID != "" {
		session.ID = newID
	}
	change(session)
	if session.Turn > previousTurn {
		a.attachment.Reason = "" // why the session was started afresh matters only until it has a turn
	}
	_ = c.storeSession(*session) // if this fails, the agent is later given the turn from the transcript
}

func (c *conversation) sessionTree(sessionFiles []string) checkpoint.Tree {
	return checkpoint.Tree{
		Dir:      c.agentHome(),
		Cache:    c.privatePath("cache"),
		NoLinks:  true,
		Owner:    &c.server.account.Owner,
		MaxBytes: sandbox.MaxSessionBytes,
		MaxFiles: sandbox.MaxSessionFiles,
		Skip:     func(path string, isDir bool) bool { return !agents.IsSessionPath(sessionFiles, path, isDir) },
		Filter:   c.server.secrets.masks().Reader,
	}
}

// clearSession ends the agent and takes the session out of the state folder. The caller holds callMu.
func (c *conversation) clearSession(sessionFiles []string) error {
	c.terminal.Load().close(stopCause{reason: sandbox.Interrupted, message: "its session was replaced"})
	c.stopCurrentAgent()
	if err := c.makeFolders(); err != nil {
		return err
	}
	if err := os.Remove(c.privatePath(sessionRecord)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return c.sessionTree(sessionFiles).Clear()
}

func (c *conversation) packSession(ctx context.Context, in guestapi.PackInput, output io.Writer) error {
	c.callMu.Lock()
	defer c.callMu.Unlock()
	session := c.storedSession()
	if session.ID == "" {
		return sandbox.CodeNotFound.Errorf("the state folder holds no session")
	}
	if err := c.maskRefreshedLogins(c.currentLaunch()); err != nil {
		return err
	}
	tree := c.server.withProgress(ctx, c.sessionTree(in.Tree.SessionFiles))
	_, err := writeLayer(tree, in, guestapi.Packed{Session: session, Ahead: c.terminalIsAhead()}, output)
	if sandbox.CodeOf(err) != "" {
		return sandbox.CodeFailed.Errorf("the agent's session cannot be saved: %v", err)
	}
	return err
}

// currentLaunch returns that of the running agent or the terminal, and otherwise one that is empty.
func (c *conversation) currentLaunch() agents.Launch {
	if a := c.agent.Load(); a != nil {
		return a.input.Launch
	}
	if t := c.terminal.Load(); t != nil {
		return t.input.Launch
	}
	return agents.Launch{}
}

// terminalIsAhead reports whether the session has a prompt, typed in a terminal, whose turn has no number yet.
func (c *conversation) terminalIsAhead() bool {
	if t := c.terminal.Load(); t != nil {
		t.turns.catchUp()
	}
	next, waits := c.nextOwnTurn()
	return waits && next.Origin == sandbox.OriginAttach
}

func (c *conversation) unpackSession(ctx context.Context, in guestapi.UnpackInput, layers io.Reader) error {
	// Nothing is cleared until the layers begin. A worker that finds them missing abandons this call and
	// starts a new session, which may get here first.
	buffered := bufio.NewReader(layers)
	if len(in.Layers) > 0 {
		if _, err := buffered.Peek(1); err != nil {
			return err
		}
	}
	c.callMu.Lock()
	defer c.callMu.Unlock()
	if c.turn.Load().live() {
		return errors.New("the conversation has a live turn")
	}
	if err := c.clearSession(in.Tree.SessionFiles); err != nil {
		return err
	}
	tree := c.server.withProgress(ctx, c.sessionTree(in.Tree.SessionFiles))
	if err := tree.Restore(in.Layers, buffered); err != nil {
		return err
	}
	return c.storeSession(in.Session)
}
