package service

import (
	"bufio"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/fleet"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// OpenTerminal readies the agent's own terminal interface on a conversation, and resumes the sandbox if need be.
// If one is open it submits no request, since that would wait for the turn that the terminal may be in.
func (s *Service) OpenTerminal(ctx context.Context, call Call, ref sandbox.Ref) (api.OpenedTerminal, error) {
	t, err := s.findThread(ctx, ref)
	if err != nil {
		return api.OpenedTerminal{}, err
	}
	agent, _ := t.conversation.AgentAndModel(t.record.Settings.Spec)
	if err := agents.CheckTerminal(agent); err != nil {
		return api.OpenedTerminal{}, err
	}
	if t.conversation.MayHaveTerminal(t.record) && t.record.State == sandbox.Paused {
		if _, err := s.Wake(ctx, Call{Patience: call.Patience}, t.record.Name); err != nil {
			return api.OpenedTerminal{}, err
		}
	}
	if s.terminalsOf(ctx, t.record, t.conversation)[t.conversation.ID] != "" {
		return api.OpenedTerminal{}, nil
	}
	ticket, result, err := s.run(ctx, call, s.requestTo(ctx, wire.Attach, ref), nil)
	return api.OpenedTerminal{Ticket: ticket, Notices: result.Notices}, err
}

// ViewTerminal shows a terminal that is open, and wakes no sandbox. Input is a [guestapi.ViewInput] and then
// frames, a line each; the result is frames too.
func (s *Service) ViewTerminal(ctx context.Context, ref sandbox.Ref, input io.Reader) (io.ReadCloser, error) {
	t, err := s.findThread(ctx, ref)
	if err != nil {
		return nil, err
	}
	if err := s.checkContainerHost(ctx, t.record); err != nil {
		return nil, err
	}
	guest, err := s.openGuest(ctx, t.record)
	if err != nil {
		return nil, err
	}
	frames := bufio.NewReader(input)
	in, err := guestapi.ReadLine[guestapi.ViewInput](frames, maxFirstLine)
	if err != nil {
		return nil, sandbox.CodeInvalid.Errorf("the body's first line is not valid: %v", err)
	}
	in.Conversation = t.conversation.ID
	return guestapi.ViewTerminal.Open(ctx, guest, in, frames)
}

// Terminals returns those that are open in a sandbox. One that is not running has none.
func (s *Service) Terminals(ctx context.Context, name string) (guestapi.Terminals, error) {
	record, err := s.find(ctx, name)
	if err != nil {
		return nil, err
	}
	return s.listTerminals(ctx, record)
}

func (s *Service) listTerminals(ctx context.Context, record records.Sandbox) (guestapi.Terminals, error) {
	if err := s.checkContainerHost(ctx, record); err != nil {
		return nil, err
	}
	guest, err := s.Engine.Guest(ctx, record.Current)
	if sandbox.CodeOf(err) == guestapi.CodeNotReady {
		return guestapi.Terminals{}, nil
	}
	if err != nil {
		return nil, err
	}
	return guestapi.ListTerminals.Do(ctx, guest, guestapi.None{})
}

// terminalsOf is [Service.Terminals] on whichever host the sandbox is. It asks only if one of the conversations
// may have a terminal, and returns none if the guest does not answer soon.
func (s *Service) terminalsOf(
	ctx context.Context, record records.Sandbox, conversations ...records.Conversation,
) guestapi.Terminals {
	if !slices.ContainsFunc(conversations, func(c records.Conversation) bool { return c.MayHaveTerminal(record) }) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	terminals, err := s.listTerminals(ctx, record)
	if other, isElsewhere := errors.AsType[*OtherHostError](err); isElsewhere {
		route := api.SandboxPath(record.Name) + "/terminals"
		terminals, _ = fleet.GetFromPeer[guestapi.Terminals](ctx, s.Fleet, other.URL, route)
	}
	return terminals
}

// withTerminal shows what only the guest knows of a conversation.
func withTerminal(conversation sandbox.Conversation, terminals guestapi.Terminals) sandbox.Conversation {
	switch terminals[conversation.ID] {
	case guestapi.TerminalAttached:
		conversation.Activity = sandbox.ActivityAttached
		conversation.Error = ""
	case guestapi.TerminalWorking:
		conversation.Activity = sandbox.ActivityWorking
		conversation.Error = ""
	case guestapi.TerminalIdle:
	}
	return conversation
}

// needsSession reports whether a request uses or replaces a conversation's session, and leaves its processes running.
func needsSession(request wire.Request) bool {
	return slices.Contains([]wire.Op{wire.Turn, wire.Steer, wire.Import}, request.Op) ||
		(request.Op == wire.Rewind && request.KeepWorkspace)
}

// refuseIfAttached refuses at once. The guest refuses a prompt too, but only after any turn in the terminal has ended.
// A request that was run before anyone attached may still be repeated.
func (s *Service) refuseIfAttached(ctx context.Context, request wire.Request) error {
	if !needsSession(request) {
		return nil
	}
	t, err := s.findThread(ctx, request.Ref())
	if err != nil || s.terminalsOf(ctx, t.record, t.conversation)[t.conversation.ID] != guestapi.TerminalAttached {
		return nil //nolint:nilerr // The request's own workflow reports what cannot be found.
	}
	receipt, err := store.FindReceipt[wire.Result](ctx, t.box, request.ID)
	if err != nil || receipt != nil {
		return err
	}
	return guestapi.ErrAttached
}
