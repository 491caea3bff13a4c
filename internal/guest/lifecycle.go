package guest

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guest/procs"
	"github.com/respawn/respawn/internal/guestapi"
)

func (s *server) status() guestapi.Status {
	status := s.gate.status()
	status.WorkspaceIntact = s.workspaceIsWhole()
	status.Work = s.progress.Load()
	status.LayerFormat = checkpoint.NewestFormat
	status.NewSystem = s.newSystem && !s.wasQuiesced.Load()
	return status
}

func (s *server) getStatus(context.Context, guestapi.None) (guestapi.Status, error) {
	return s.status(), nil
}

func (s *server) configure(_ context.Context, config guestapi.Config) (guestapi.Status, error) {
	if err := s.secrets.add(slices.Collect(maps.Values(config.Secrets))...); err != nil {
		return guestapi.Status{}, err
	}
	if err := s.setGitToken(config.GitToken); err != nil {
		return guestapi.Status{}, err
	}
	if err := s.offerGateway(config.Gateway); err != nil {
		return guestapi.Status{}, err
	}
	if err := s.markIfNotWhole(); err != nil {
		return guestapi.Status{}, err
	}
	s.mu.Lock()
	s.config = config
	s.quiescedJobs = nil
	s.latestCheck = nil // One that was cut short is run again.
	s.mu.Unlock()
	s.gate.setConfigured()
	return s.status(), nil
}

func (s *server) closeIfIdle(_ context.Context, idleFor time.Duration) (guestapi.Status, error) {
	s.gate.closeIfIdle(idleFor)
	return s.status(), nil
}

func (s *server) open(context.Context, guestapi.None) (guestapi.Status, error) {
	s.gate.reopen()
	return s.status(), nil
}

// quiesceGrace is how long processes get to end by themselves.
const quiesceGrace = 2 * time.Second

func (s *server) quiesce(context.Context, guestapi.None) (guestapi.Quiesced, error) {
	wasReady := s.gate.closeUntilConfigured()
	s.wasQuiesced.Store(true)
	var interrupting sync.WaitGroup
	for _, c := range s.allConversations() {
		interrupting.Go(func() { s.quiesceConversation(c) })
	}
	interrupting.Wait()
	if !procs.End(s.otherProcesses, quiesceGrace) {
		return guestapi.Quiesced{}, errors.New("some processes in the sandbox cannot be ended")
	}
	s.awaitLastServerOutput()
	// The workspace of a guest that was ready is whole, even if its user has emptied it of the marker too.
	if wasReady && !s.workspaceIsWhole() {
		if err := s.writeMarker(s.marker); err != nil {
			return guestapi.Quiesced{}, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return guestapi.Quiesced{Jobs: limitJobNames(s.quiescedJobs)}, nil
}

// quiesceConversation notes a conversation's jobs while they can still be named, and then interrupts it.
func (s *server) quiesceConversation(c *conversation) {
	endedEarlier := c.takeEndedJobs()
	running := c.nameJobs(c.jobs(c.agent.Load()))
	s.mu.Lock()
	s.quiescedJobs = slices.Concat(s.quiescedJobs, endedEarlier, running)
	s.mu.Unlock()
	c.interrupt()
}

// otherProcesses lists the sandbox's processes, except init, the guest, and the workers' commands.
func (s *server) otherProcesses() []int {
	if s.family != "" {
		return procs.Family(os.Getpid(), s.family)
	}
	return procs.InContainer(s.executable)
}
