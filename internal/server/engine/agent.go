package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// RestoreSession puts a conversation's session blob in its agent's state folder. A bucket that
// cannot be reached is an error, and a blob that cannot be used is an obstacle.
func (e *Engine) RestoreSession(ctx context.Context, r records.Sandbox, c records.Conversation) (steps.SessionRestore, error) {
	agent, _ := c.AgentAndModel(r.Settings.Spec)
	seeding := steps.SessionRestore{Tried: true, Obstacle: c.Session.WhyNotNative(agent, 0)}
	if seeding.Obstacle != "" {
		return seeding, nil
	}
	guest, err := e.Runtime.Guest(ctx, r.Current.Container)
	if err != nil {
		return seeding, err
	}
	_, err = unpack(ctx, guest, e.Store.Box(r.ID), store.Sessions, guestapi.UnpackInput{
		Tree: guestapi.Tree{Conversation: c.ID, SessionFiles: agents.SessionFiles(agent)}, Layers: c.Session.Layers, Session: c.Session.Session,
	})
	if errors.Is(err, store.ErrDamaged) {
		seeding.Obstacle, err = "the session blob is missing or damaged", nil
	}
	return seeding, err
}

// Attach gets a conversation's agent running with as much of its own memory as can be had: from
// its state folder, then from the session blob unless that has been tried, and then with none.
func (e *Engine) Attach(ctx context.Context, r records.Sandbox, c records.Conversation, seeding steps.SessionRestore) (steps.AttachedAgent, error) {
	guest, err := e.Guest(ctx, r.Current)
	if err != nil {
		return steps.AttachedAgent{}, err
	}
	agent, model := c.AgentAndModel(r.Settings.Spec)
	credentials, err := e.Secrets.Credentials(ctx, secretsSubject(r), agent)
	if err != nil {
		return steps.AttachedAgent{}, err
	}
	in := guestapi.AgentInput{Conversation: c.ID, Launch: agents.For(agent, model, r.Settings.Spec.Env, credentials), Timeout: r.Settings.Spec.LoadTimeout}
	if agent.String() == r.Settings.Spec.Agent.String() { // one agent's configuration means nothing to another
		in.Config = r.Settings.AgentConfig
	}
	session, err := e.open(ctx, guest, r, guestapi.Load, in)
	if err == nil && session.Session.ID == "" && c.Turns > 0 && !seeding.Tried {
		if seeding, err = e.RestoreSession(ctx, r, c); err == nil && seeding.Obstacle == "" {
			session, err = e.open(ctx, guest, r, guestapi.Load, in)
		}
	}
	if err == nil && session.Session.ID == "" {
		in.Reason = cmp.Or(session.Reason, seeding.Obstacle)
		session, err = e.open(ctx, guest, r, guestapi.StartSession, in)
	}
	return describe(c, session), err
}

// open makes a call that starts an agent, and hands over the user's configuration if it is asked for.
func (e *Engine) open(ctx context.Context, guest *guestapi.Client, r records.Sandbox, call guestapi.Call[guestapi.AgentInput, guestapi.Attachment], in guestapi.AgentInput) (guestapi.Attachment, error) {
	session, err := call.Do(ctx, guest, in)
	if sandbox.CodeOf(err) != guestapi.CodeNeedsConfig {
		return session, err
	}
	config, err := e.Store.Box(r.ID).Open(ctx, store.Files, in.Config)
	if err != nil {
		return session, err
	}
	defer config.Close()
	if _, err := guestapi.PutAgentConfig.Send(ctx, guest, in.Config, config); err != nil {
		return session, err
	}
	return call.Do(ctx, guest, in)
}

func describe(c records.Conversation, session guestapi.Attachment) steps.AttachedAgent {
	// What the user had the agent forget is not told again.
	knows := min(max(session.Session.Turn, c.Session.ClearedAt, 0), c.Turns)
	attached := steps.AttachedAgent{Knows: knows, OwnTurn: session.OwnTurn, LoadedAgent: records.LoadedAgent{
		Conversation: c.ID, Name: c.Name,
		ACPSessionID: fmt.Sprintf("%.200s", session.Session.ID), CWD: fmt.Sprintf("%.1000s", session.CWD), Memory: sandbox.Native,
	}}
	if len(session.EndedJobs) > 0 {
		attached.Notice = guestapi.DescribeEndedJobs(session.EndedJobs)
	}
	switch {
	case c.Turns == 0:
		attached.Memory = sandbox.Fresh
	case attached.Knows < c.Turns:
		attached.Memory, attached.Reason = sandbox.Bootstrap, fmt.Sprintf("%.2000s", cmp.Or(session.Reason, records.BehindReason(attached.Knows)))
	}
	return attached
}
