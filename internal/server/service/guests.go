package service

import (
	"context"
	"fmt"
	"net/url"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/engine"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// OtherHostError says that only another host's worker can reach the sandbox's guest, so that the
// caller is to pass its request on. Nothing has been read or written yet.
type OtherHostError struct {
	Host string
	URL  *url.URL
}

func (e *OtherHostError) Error() string { return fmt.Sprintf("the sandbox is on host %q", e.Host) }

// Unreachable is the error for a request that could not be passed on.
func (e *OtherHostError) Unreachable(cause error) error {
	// A cause with a code, such as a certificate that is not trusted, is no outage, and no fault of the caller's.
	if sandbox.CodeOf(cause) != "" {
		return sandbox.CodeFailed.Errorf("this worker cannot call that of host %q: %v", e.Host, cause)
	}
	return sandbox.CodeUnavailable.Errorf("the worker of host %q cannot be reached at %s: %v", e.Host, e.URL, cause)
}

// LocalOnly returns a service that never answers with an [OtherHostError], and does what it can without the guest.
func (s *Service) LocalOnly() *Service {
	local := *s
	local.localOnly = true
	return &local
}

// checkHost returns an [OtherHostError] for another host whose worker can be reached.
func (s *Service) checkHost(ctx context.Context, host string) error {
	if s.localOnly {
		return nil
	}
	if address := s.Fleet.PeerURL(ctx, host); address != nil {
		return &OtherHostError{Host: host, URL: address}
	}
	return nil
}

// checkContainerHost is [Service.checkHost] for the host of a sandbox's container, if it has one.
func (s *Service) checkContainerHost(ctx context.Context, record records.Sandbox) error {
	if record.Current.Container == "" {
		return nil
	}
	return s.checkHost(ctx, record.Current.Host)
}

// openGuest returns the guest of a sandbox on this host if that takes commands now, and otherwise
// [steps.ErrNotRunning].
func (s *Service) openGuest(ctx context.Context, record records.Sandbox) (*guestapi.Client, error) {
	if record.Current.Host != s.Engine.Host {
		return nil, steps.ErrNotRunning
	}
	guest, err := s.Engine.Guest(ctx, record.Current)
	if err != nil {
		return nil, err
	}
	if status, err := s.Engine.Status(ctx, record.Current); err != nil || status.Closed {
		return nil, steps.ErrNotRunning
	}
	return guest, nil
}

// maxWakes is how often a sandbox is resumed for one command, should something keep stopping it.
const maxWakes = 3

// wakeGuest is [Service.openGuest] after resuming the sandbox if need be.
func (s *Service) wakeGuest(ctx context.Context, name string) (*guestapi.Client, error) {
	var resumeErr error
	for wakes := 0; ; wakes++ {
		record, err := s.find(ctx, name)
		if err != nil {
			return nil, err
		}
		if err := s.checkContainerHost(ctx, record); err != nil {
			return nil, err
		}
		// A resume whose setup fails leaves a guest that takes commands, so that the user can mend it.
		guest, err := s.openGuest(ctx, record)
		switch {
		case err == nil:
			return guest, nil
		case resumeErr != nil:
			return nil, resumeErr
		case sandbox.CodeOf(err) != guestapi.CodeNotReady || wakes == maxWakes:
			return nil, err
		}
		resume := wire.Request{ID: "wake-" + records.NewID(), Op: wire.Resume, Sandbox: record.Name, Auto: true}
		resumeErr = s.runAside(ctx, resume)
	}
}

// Commands returns the slash commands of a conversation's agent, or none if the guest cannot say. It
// wakes no sandbox.
func (s *Service) Commands(ctx context.Context, ref sandbox.Ref) ([]sandbox.Command, error) {
	t, err := s.findThread(ctx, ref)
	if err != nil {
		return nil, err
	}
	if err := s.checkContainerHost(ctx, t.record); err != nil {
		return nil, err
	}
	commands := []sandbox.Command{}
	if _, err := s.openGuest(ctx, t.record); err == nil {
		agent, _ := t.conversation.AgentAndModel(t.record.Settings.Spec)
		offered, _ := engine.QuickCall(ctx, s.Engine, t.record.Current, guestapi.Commands, agent.String())
		commands = append(commands, offered...)
	}
	return commands, nil
}
