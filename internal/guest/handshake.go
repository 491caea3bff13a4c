package guest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/respawn/respawn/internal/agents/acp"
)

// newSession initialises an agent that has just started, and returns the id of a new session.
func (a *agent) newSession(ctx context.Context, cwd string) (string, error) {
	if err := a.initialize(ctx); err != nil {
		return "", err
	}
	session, err := acp.Call[acp.SessionResult](ctx, a.conn, acp.MethodNew, a.sessionParams(cwd, ""))
	if err != nil {
		return "", err
	}
	if session.SessionID == "" {
		return "", errors.New("it gave its session no id")
	}
	if err := a.setModeAndModel(ctx, session); err != nil {
		return "", err
	}
	return session.SessionID, nil
}

// replayWait is how long after the answer to a load the replay of its history may still begin.
const replayWait = time.Second

// loadSession initialises an agent that has just started, and has it load a session. An agent that
// replays no history has not really loaded it.
func (a *agent) loadSession(ctx context.Context, cwd, sessionID string) error {
	if err := a.initialize(ctx); err != nil {
		return err
	}
	if !a.canLoad {
		return errors.New("it has no session/load")
	}
	var replayed atomic.Bool
	a.setListener(func(update acp.Update) {
		if update.Kind == acp.UserMessage || update.Kind == acp.AgentMessage {
			replayed.Store(true)
		}
	})
	defer a.setListener(nil)

	session, err := acp.Call[acp.SessionResult](ctx, a.conn, acp.MethodLoad, a.sessionParams(cwd, sessionID))
	if err != nil {
		return err
	}
	a.awaitSilence(ctx, a.input.Launch.Linger)
	if !replayed.Load() {
		a.awaitSilence(ctx, replayWait)
	}
	if !replayed.Load() {
		return errors.New("it loaded with no history")
	}
	session.SessionID = sessionID
	return a.setModeAndModel(ctx, session)
}

// initialize checks the agent's version of the protocol, and notes what it can do.
func (a *agent) initialize(ctx context.Context) error {
	params := acp.InitializeParams{ProtocolVersion: acp.Version}
	result, err := acp.Call[acp.InitializeResult](ctx, a.conn, acp.MethodInitialize, params)
	if err != nil {
		return err
	}
	if result.ProtocolVersion != acp.Version {
		return fmt.Errorf("it speaks ACP version %d, not %d", result.ProtocolVersion, acp.Version)
	}
	a.canLoad = result.AgentCapabilities.LoadSession
	a.takesImages = result.AgentCapabilities.Prompt.Image
	a.canSteer = result.Meta.Steering.Supported
	return nil
}

func (a *agent) sessionParams(cwd, sessionID string) acp.SessionParams {
	return acp.SessionParams{
		SessionID:  sessionID,
		CWD:        cwd,
		MCPServers: []json.RawMessage{},
		Meta:       a.input.Launch.SessionMeta,
	}
}

// setModeAndModel is needed after a load too, since some agents forget both in one.
func (a *agent) setModeAndModel(ctx context.Context, session acp.SessionResult) error {
	launch := a.input.Launch
	if launch.Mode != "" {
		// The mode only spares the agent from asking for permission. If it is refused, each request is granted.
		params := acp.SettingParams{SessionID: session.SessionID, ModeID: launch.Mode}
		_, _ = acp.Call[json.RawMessage](ctx, a.conn, acp.MethodSetMode, params)
	}
	if launch.Model == "" {
		return nil
	}
	method, params := modelRequest(session, launch.Model)
	if _, err := acp.Call[json.RawMessage](ctx, a.conn, method, params); err != nil {
		return fmt.Errorf("it refused the model %q: %w", launch.Model, err)
	}
	return nil
}

// modelRequest goes through the session's option for the model, if the agent offers one.
func modelRequest(session acp.SessionResult, model string) (method string, params acp.SettingParams) {
	for _, option := range session.ConfigOptions {
		if option.Category == "model" {
			return acp.MethodSetOption, acp.SettingParams{SessionID: session.SessionID, ConfigID: option.ID, Value: model}
		}
	}
	return acp.MethodSetModel, acp.SettingParams{SessionID: session.SessionID, ModelID: model}
}
