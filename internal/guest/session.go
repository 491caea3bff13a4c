package guest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/internal/guestapi"
)

func (s *server) load(ctx context.Context, in guestapi.AgentInput) (guestapi.Attachment, error) {
	return s.conversation(in.Conversation).withAgent(ctx, in, (*conversation).loadStored)
}

func (s *server) startSession(ctx context.Context, in guestapi.AgentInput) (guestapi.Attachment, error) {
	return s.conversation(in.Conversation).withAgent(ctx, in, (*conversation).startAfresh)
}

type opening func(*conversation, context.Context, guestapi.AgentInput) (guestapi.Attachment, error)

// withAgent returns the session of the running agent, or has open start one.
func (c *conversation) withAgent(ctx context.Context, in guestapi.AgentInput, open opening) (guestapi.Attachment, error) {
	leave, err := c.gate.enter(true)
	if err != nil {
		return guestapi.Attachment{}, err
	}
	defer leave()
	c.busy.Lock()
	defer c.busy.Unlock()
	if a := c.agent.Load(); a != nil && a.attached().Session.ID != "" {
		if c.own.Load().live() || (sameAgent(a.input, in) && c.sound(a)) {
			a.keep()
			return c.withNews(a.attached()), nil
		}
	}
	c.stopAgent()
	if err := c.furnish(in); err != nil {
		return guestapi.Attachment{}, err
	}
	limited, cancel := withLimit(ctx, in.Timeout, fmt.Errorf("it did not answer within load_timeout (%s)", in.Timeout))
	defer cancel(nil)
	attachment, err := open(c, limited, in)
	a := c.agent.Load()
	if err != nil || attachment.Session.ID == "" || a == nil {
		c.stopAgent()
		if c.gate.status().Closed {
			err = errNotReady
		}
		return guestapi.Attachment{Reason: attachment.Reason}, errors.Join(ctx.Err(), err)
	}
	attachment.CWD = c.project()
	a.sessionID = attachment.Session.ID
	a.setParts(c.partsOf(a))
	a.attach(attachment)
	a.keep()
	return c.withNews(attachment), nil
}

// withNews adds what has happened since the last prompt.
func (c *conversation) withNews(attachment guestapi.Attachment) guestapi.Attachment {
	attachment.OwnTurn = c.hasOwnTurn()
	c.mu.Lock()
	defer c.mu.Unlock()
	attachment.EndedJobs = c.endedJobs
	return attachment
}

// sameAgent passes over secrets: new ones apply when the agent next starts.
func sameAgent(a, b guestapi.AgentInput) bool {
	describe := func(in guestapi.AgentInput) string {
		in.Launch.Secrets, in.Launch.SecretFiles, in.Reason = nil, nil, ""
		text, _ := json.Marshal(in) // it was just parsed
		return string(text)
	}
	return describe(a) == describe(b)
}

// loadStored gives a failure to load as the Reason, since it calls for a bootstrap and not a retry.
func (c *conversation) loadStored(ctx context.Context, in guestapi.AgentInput) (guestapi.Attachment, error) {
	session := c.stored()
	if session.ID == "" || session.Agent != in.Launch.Name {
		return guestapi.Attachment{}, nil
	}
	if err := c.adoptHome(); err != nil {
		return guestapi.Attachment{}, err
	}
	a, err := c.startAgent(ctx, in)
	if a == nil {
		return guestapi.Attachment{}, err
	}
	if err == nil {
		err = c.replay(ctx, a, session.ID)
	}
	if err != nil {
		return guestapi.Attachment{Reason: in.Launch.Name + " could not load its session: " + a.explain(err, c.secrets)}, nil
	}
	return guestapi.Attachment{Session: session}, nil
}

// adoptHome hands the state folder over when the image's user has changed. An agent that cannot
// write its session file answers and saves nothing.
func (c *conversation) adoptHome() error {
	if c.account.credential == nil {
		return nil
	}
	return filepath.WalkDir(c.home(), func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, c.account.UID, c.account.GID)
	})
}

// replayWait is how long after a load's answer its history may still begin.
const replayWait = time.Second

func (c *conversation) replay(ctx context.Context, a *agent, sessionID string) error {
	if !a.canLoad {
		return errors.New("it has no session/load")
	}
	var replayed atomic.Bool
	a.listen(func(update acp.Update) {
		if update.Kind == acp.UserMessage || update.Kind == acp.AgentMessage {
			replayed.Store(true)
		}
	})
	defer a.listen(nil)
	result, err := acp.Call[acp.SessionResult](ctx, a.conn, acp.MethodLoad, c.sessionParams(a, sessionID))
	if err != nil {
		return err
	}
	if a.settle(ctx, a.input.Launch.Linger); !replayed.Load() {
		if a.settle(ctx, replayWait); !replayed.Load() {
			return errors.New("it loaded with no history")
		}
	}
	result.SessionID = sessionID
	return a.choose(ctx, result)
}

func (c *conversation) sessionParams(a *agent, id string) acp.SessionParams {
	return acp.SessionParams{SessionID: id, CWD: c.project(), MCPServers: []json.RawMessage{}, Meta: a.input.Launch.SessionMeta}
}

func (c *conversation) startAfresh(ctx context.Context, in guestapi.AgentInput) (guestapi.Attachment, error) {
	if err := c.clearSession(in.Launch.SessionFiles); err != nil {
		return guestapi.Attachment{}, err
	}
	a, err := c.startAgent(ctx, in)
	if a == nil {
		return guestapi.Attachment{}, err
	}
	var result acp.SessionResult
	if err == nil {
		result, err = acp.Call[acp.SessionResult](ctx, a.conn, acp.MethodNew, c.sessionParams(a, ""))
	}
	if err == nil && result.SessionID == "" {
		err = errors.New("it gave its session no id")
	}
	if err == nil {
		err = a.choose(ctx, result)
	}
	if err != nil {
		return guestapi.Attachment{}, guestapi.CodeAgentFailed.Errorf("the agent %s could not start: %s", in.Launch.Name, a.explain(err, c.secrets))
	}
	return guestapi.Attachment{Session: guestapi.Session{Agent: in.Launch.Name, ID: result.SessionID}, Reason: in.Reason}, nil
}

// choose sets the mode and the model, which some agents forget in a load.
func (a *agent) choose(ctx context.Context, session acp.SessionResult) error {
	launch := a.input.Launch
	if launch.Mode != "" { // where the mode is refused, permit does the same job
		_, _ = acp.Call[json.RawMessage](ctx, a.conn, acp.MethodSetMode, acp.SettingParams{SessionID: session.SessionID, ModeID: launch.Mode})
	}
	if launch.Model == "" {
		return nil
	}
	method, params := acp.MethodSetModel, acp.SettingParams{SessionID: session.SessionID, ModelID: launch.Model}
	if i := slices.IndexFunc(session.ConfigOptions, func(o acp.ConfigOption) bool { return o.Category == "model" }); i >= 0 {
		method, params = acp.MethodSetOption, acp.SettingParams{SessionID: session.SessionID, ConfigID: session.ConfigOptions[i].ID, Value: launch.Model}
	}
	if _, err := acp.Call[json.RawMessage](ctx, a.conn, method, params); err != nil {
		return fmt.Errorf("it refused the model %q: %w", launch.Model, err)
	}
	return nil
}
