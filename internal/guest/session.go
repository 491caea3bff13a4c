package guest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/respawn/respawn/internal/guestapi"
)

func (s *server) load(ctx context.Context, in guestapi.AgentInput) (guestapi.Attachment, error) {
	c := s.conversation(in.Conversation)
	return c.attach(ctx, in, c.openStoredSession)
}

func (s *server) startSession(ctx context.Context, in guestapi.AgentInput) (guestapi.Attachment, error) {
	c := s.conversation(in.Conversation)
	return c.attach(ctx, in, c.openNewSession)
}

// sessionOpener starts an agent and opens a session in it. If it fails, its caller stops the agent.
type sessionOpener func(context.Context, guestapi.AgentInput) (guestapi.Attachment, error)

// attach returns the session of the running agent if that can be used, and otherwise has open start another.
func (c *conversation) attach(
	ctx context.Context, in guestapi.AgentInput, open sessionOpener,
) (guestapi.Attachment, error) {
	leave, err := c.server.gate.enterIfReady()
	if err != nil {
		return guestapi.Attachment{}, err
	}
	defer leave()
	c.callMu.Lock()
	defer c.callMu.Unlock()
	gone, err := c.terminal.Load().giveWay()
	if err != nil {
		return guestapi.Attachment{}, err
	}
	// The worker records a terminal's turns before it asks again. Until then, only this session has them, so it is not
	// put at risk by a load that may fail.
	if !gone || c.terminalIsAhead() {
		return guestapi.Attachment{Session: c.storedSession(), CWD: c.server.projectDir(), OwnTurn: true}, nil
	}
	if a := c.agent.Load(); c.canReuse(a, in) {
		a.resetIdleTimer()
		return c.withChangesSincePrompt(a.currentAttachment()), nil
	}
	return c.replaceAgent(ctx, in, open)
}

// canReuse keeps an agent that is in a turn of its own in any case, since that turn has yet to be recorded.
func (c *conversation) canReuse(a *agent, in guestapi.AgentInput) bool {
	if a == nil || a.currentAttachment().Session.ID == "" {
		return false
	}
	if c.unnumberedTurn.Load().live() {
		return true
	}
	return launchKey(a.input) == launchKey(in) && c.isHealthy(a)
}

// launchKey is the same for two inputs that one running agent can serve. It leaves out the secrets,
// since new ones apply when the agent next starts.
func launchKey(in guestapi.AgentInput) string {
	in.Launch.Secrets = nil
	in.Launch.SecretFiles = nil
	in.Reason = ""
	key, _ := json.Marshal(in) // it was parsed from JSON, so it encodes
	return string(key)
}

// replaceAgent needs its caller to hold callMu.
func (c *conversation) replaceAgent(
	ctx context.Context, in guestapi.AgentInput, open sessionOpener,
) (guestapi.Attachment, error) {
	c.stopCurrentAgent()
	if err := c.prepareAgentHome(in); err != nil {
		return guestapi.Attachment{}, err
	}
	timedOut := fmt.Errorf("it did not answer within load_timeout (%s)", in.Timeout)
	openCtx, cancel := withRunningTimeout(ctx, in.Timeout, timedOut)
	defer cancel()

	attachment, err := open(openCtx, in)
	a := c.agent.Load()
	if err != nil || attachment.Session.ID == "" || a == nil {
		c.stopCurrentAgent()
		if c.server.gate.status().Closed { // Quiesce has ended the agent, which is not the agent's failure
			err = errNotReady
		}
		return guestapi.Attachment{Reason: attachment.Reason}, errors.Join(ctx.Err(), err)
	}
	attachment.CWD = c.server.projectDir()
	a.acpSessionID = attachment.Session.ID
	a.setHelpers(c.findHelpers(a))
	a.setAttachment(attachment)
	a.resetIdleTimer()
	return c.withChangesSincePrompt(attachment), nil
}

// withChangesSincePrompt adds what has happened since the last prompt.
func (c *conversation) withChangesSincePrompt(attachment guestapi.Attachment) guestapi.Attachment {
	attachment.OwnTurn = c.hasUnnumberedJournal()
	attachment.EndedJobs = c.peekEndedJobs()
	return attachment
}

// openStoredSession gives an agent's failure to load as the Reason and not as an error, since it
// calls for a bootstrap and not for a retry.
func (c *conversation) openStoredSession(ctx context.Context, in guestapi.AgentInput) (guestapi.Attachment, error) {
	session := c.storedSession()
	if session.ID == "" || session.Agent != in.Launch.Name {
		return guestapi.Attachment{}, nil
	}
	if err := c.chownAgentHome(); err != nil {
		return guestapi.Attachment{}, err
	}
	a, err := c.startAgent(ctx, in)
	if err != nil {
		return guestapi.Attachment{}, err
	}
	a.activity.resumeCost(c.savedCost(in.Launch, session.ID))
	if err := a.loadSession(ctx, c.server.projectDir(), session.ID); err != nil {
		reason := in.Launch.Name + " could not load its session: " + a.explainFailure(err, c.server.secrets)
		return guestapi.Attachment{Reason: reason}, nil
	}
	return guestapi.Attachment{Session: session}, nil
}

func (c *conversation) openNewSession(ctx context.Context, in guestapi.AgentInput) (guestapi.Attachment, error) {
	if err := c.clearSession(in.Launch.SessionFiles); err != nil {
		return guestapi.Attachment{}, err
	}
	a, err := c.startAgent(ctx, in)
	if err != nil {
		return guestapi.Attachment{}, err
	}
	id, err := a.newSession(ctx, c.server.projectDir())
	if err != nil {
		return guestapi.Attachment{}, guestapi.CodeAgentFailed.Errorf(
			"the agent %s could not start: %s", in.Launch.Name, a.explainFailure(err, c.server.secrets))
	}
	return guestapi.Attachment{Session: guestapi.Session{Agent: in.Launch.Name, ID: id}, Reason: in.Reason}, nil
}
