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
// cannot be reached is an error. A blob that cannot be used is not, and the result says why it cannot.
func (e *Engine) RestoreSession(
	ctx context.Context, record records.Sandbox, conversation records.Conversation,
) (steps.SessionRestore, error) {
	agent, _ := conversation.AgentAndModel(record.Settings.Spec)
	blob := conversation.Session
	if obstacle := blob.WhyNotNative(agent, 0); obstacle != "" {
		return steps.SessionRestore{Tried: true, Obstacle: obstacle}, nil
	}
	guest, err := e.Runtime.Guest(ctx, record.Current.Container)
	if err != nil {
		return steps.SessionRestore{}, err
	}
	in := guestapi.UnpackInput{Tree: sessionTree(conversation, agent), Layers: blob.Layers, Session: blob.Session}
	_, err = unpack(ctx, guest, e.Store.Box(record.ID), store.Sessions, in)
	if errors.Is(err, store.ErrDamaged) {
		return steps.SessionRestore{Tried: true, Obstacle: "the session blob is missing or damaged"}, nil
	}
	return steps.SessionRestore{Tried: true}, err
}

// AttachAgent gets a conversation's agent running with as much of its own memory as can be had: from
// its state folder, then from the session blob unless restore says that this has been tried, and then with none.
func (e *Engine) AttachAgent(
	ctx context.Context, record records.Sandbox, conversation records.Conversation, restore steps.SessionRestore,
) (steps.AttachedAgent, error) {
	guest, err := e.Guest(ctx, record.Current)
	if err != nil {
		return steps.AttachedAgent{}, err
	}
	in, err := e.agentInput(ctx, record, conversation)
	if err != nil {
		return steps.AttachedAgent{}, err
	}
	box := e.Store.Box(record.ID)

	attachment, err := startAgent(ctx, guest, box, guestapi.Load, in)
	if err != nil {
		return steps.AttachedAgent{}, err
	}
	if !hasSession(attachment) && conversation.Turns > 0 && !restore.Tried {
		restore, err = e.RestoreSession(ctx, record, conversation)
		if err != nil {
			return steps.AttachedAgent{}, err
		}
		if restore.Obstacle == "" {
			attachment, err = startAgent(ctx, guest, box, guestapi.Load, in)
			if err != nil {
				return steps.AttachedAgent{}, err
			}
		}
	}
	if !hasSession(attachment) {
		in.Reason = cmp.Or(attachment.Reason, restore.Obstacle)
		attachment, err = startAgent(ctx, guest, box, guestapi.StartSession, in)
		if err != nil {
			return steps.AttachedAgent{}, err
		}
	}
	return attachedAgent(conversation, attachment), nil
}

func hasSession(attachment guestapi.Attachment) bool { return attachment.Session.ID != "" }

// agentInput says how to start a conversation's agent, with its login as it is now.
func (e *Engine) agentInput(
	ctx context.Context, record records.Sandbox, conversation records.Conversation,
) (guestapi.AgentInput, error) {
	spec := record.Settings.Spec
	agent, model := conversation.AgentAndModel(spec)
	credentials, err := e.agentCredentials(ctx, record, agent)
	if err != nil {
		return guestapi.AgentInput{}, err
	}
	in := guestapi.AgentInput{
		Conversation: conversation.ID,
		Launch:       agents.LaunchFor(agent, model, spec.Env, credentials),
		Timeout:      spec.LoadTimeout,
	}
	// The user's configuration is for the spec's agent, and means nothing to another.
	if agent.String() == spec.Agent.String() {
		in.Config = record.Settings.AgentConfig
	}
	return in, nil
}

// agentCredentials returns what an agent is to log in with. Behind the gateway those are placeholders, and it is the
// gateway that gets the login as it is now.
func (e *Engine) agentCredentials(
	ctx context.Context, record records.Sandbox, agent sandbox.Agent,
) (map[string]string, error) {
	if !isBehindGateway(record) {
		return e.Secrets.Credentials(ctx, secretsSubject(record), agent)
	}
	if err := e.admit(ctx, record, agent); err != nil {
		return nil, err
	}
	return e.credentialsBehindGateway(ctx, record, agent)
}

// startAgent makes a call that starts an agent, and hands over the user's configuration if the guest asks for it.
func startAgent(
	ctx context.Context, guest *guestapi.Client, box store.Box,
	call guestapi.Call[guestapi.AgentInput, guestapi.Attachment], in guestapi.AgentInput,
) (guestapi.Attachment, error) {
	attachment, err := call.Do(ctx, guest, in)
	if sandbox.CodeOf(err) != guestapi.CodeNeedsConfig {
		return attachment, err
	}
	config, err := box.Open(ctx, store.Files, in.Config)
	if err != nil {
		return guestapi.Attachment{}, err
	}
	defer config.Close()
	if _, err := guestapi.PutAgentConfig.Send(ctx, guest, in.Config, config); err != nil {
		return guestapi.Attachment{}, err
	}
	return call.Do(ctx, guest, in)
}

// attachedAgent works out how much of a conversation an agent remembers, from what its guest says of
// its session. The guest's texts are cut, since they go into records and Temporal's history.
func attachedAgent(conversation records.Conversation, attachment guestapi.Attachment) steps.AttachedAgent {
	// Turns that the user had the agent forget count as known, so that they are not told again.
	knownTurns := max(attachment.Session.Turn, conversation.Session.ClearedAt, 0)
	knownTurns = min(knownTurns, conversation.Turns)

	loaded := records.LoadedAgent{
		Conversation: conversation.ID,
		Name:         conversation.Name,
		ACPSessionID: fmt.Sprintf("%.200s", attachment.Session.ID),
		CWD:          fmt.Sprintf("%.1000s", attachment.CWD),
	}
	switch {
	case conversation.Turns == 0:
		loaded.Memory = sandbox.Fresh
	case knownTurns < conversation.Turns:
		loaded.Memory = sandbox.Bootstrap
		loaded.Reason = fmt.Sprintf("%.2000s", cmp.Or(attachment.Reason, records.BehindReason(knownTurns)))
	default:
		loaded.Memory = sandbox.Native
	}

	attached := steps.AttachedAgent{LoadedAgent: loaded, KnownTurns: knownTurns, OwnTurn: attachment.OwnTurn}
	if len(attachment.EndedJobs) > 0 {
		attached.Notice = guestapi.DescribeEndedJobs(attachment.EndedJobs)
	}
	return attached
}
