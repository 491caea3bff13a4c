package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/internal/home"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

const (
	name     = "demo"
	codeword = "PELICAN"
	// setup counts its runs in the workspace, and fails when told to.
	setup = "echo run >> setup-runs\necho \"setup.sh has run $(grep -c run setup-runs) time(s) in this workspace\"\ntest -z \"$BREAK_SETUP\"\n"
)

// story stops at its first failure: every step after that does nothing.
type story struct {
	Options
	home   home.Dir
	engine runtimes.Runtime
	client *starter.Client
	err    error
	// box is the sandbox as the last operation left it, and session the agent's first session.
	box     starter.Outcome
	session string
}

func (s *story) tell(ctx context.Context, ui string) error {
	for _, chapter := range []struct {
		title string
		tell  func(context.Context)
	}{
		{"Create a sandbox, and plant a codeword and a file", s.plant},
		{"Restart: stop, start, run setup.sh", s.restart},
		{"Reset with a setup.sh that fails: the saga undoes itself", s.failToReset},
		{"Reset: a clean container for the same conversation", s.reset},
		{"Destroy the container and its volumes, then resume from the bucket", s.resumeNatively},
		{"Destroy them again, damage the session blob, and resume by bootstrap", s.resumeByBootstrap},
	} {
		s.Screen.Printf("\n%s\n", s.Screen.Paint(display.Bold, chapter.title))
		if chapter.tell(ctx); s.err != nil {
			return s.err
		}
	}
	s.Screen.Printf("\nEvery check passed. To use a real agent: respawn dev, then respawn create web --agent claude\n")
	if s.Stay {
		s.Screen.Printf("The workflows are at %s until you press Ctrl-C.\n", ui)
		<-ctx.Done()
	}
	return nil
}

func (s *story) plant(ctx context.Context) {
	s.err = os.WriteFile(s.home.Path("setup.sh"), []byte(setup), 0o600)
	s.operate(ctx, func(ctx context.Context, name string, options ...starter.Option) (starter.Outcome, error) {
		spec := sandbox.Spec{Image: s.Image, Agent: sandbox.Agent{Name: sandbox.Scripted}, Setup: s.home.Path("setup.sh"), Network: sandbox.NetworkNone}
		return s.client.Create(ctx, name, spec, options...)
	})
	s.session = s.say(ctx, "The codeword is "+codeword+".\n!echo first draft > notes.txt").ACPSessionID
	s.check("notes.txt is there", s.read(ctx, "notes.txt") == "first draft")
}

func (s *story) restart(ctx context.Context) {
	container := s.box.ContainerID
	s.operate(ctx, s.client.Restart)
	s.check("it is the same container, and setup.sh ran again", s.box.ContainerID == container && s.read(ctx, "setup-runs") == "run\nrun")
	s.check("notes.txt is still there", s.read(ctx, "notes.txt") == "first draft")
	s.recall(ctx, sandbox.Native)
}

func (s *story) failToReset(ctx context.Context) {
	container := s.box.ContainerID
	if _, s.err = s.client.Set(ctx, name, starter.Change{Spec: sandbox.Spec{Env: map[string]string{"BREAK_SETUP": "1"}}}); s.err != nil {
		return
	}
	_, failure := s.client.Reset(ctx, name, s.watch())
	s.check("the reset failed and was compensated", failure != nil && sandbox.AsError(failure).Compensated)
	if s.err == nil {
		s.box, s.err = s.client.Set(ctx, name, starter.Change{Unset: []string{"env"}})
	}
	s.check("the old container is back, with notes.txt", s.box.ContainerID == container && s.read(ctx, "notes.txt") == "first draft")
}

func (s *story) reset(ctx context.Context) {
	container := s.box.ContainerID
	s.operate(ctx, s.client.Reset)
	s.check("the container is new, and notes.txt is gone", s.box.ContainerID != container && s.read(ctx, "notes.txt") == "")
	s.recall(ctx, sandbox.Native)
	s.say(ctx, "!echo second draft > notes.txt")
}

func (s *story) resumeNatively(ctx context.Context) {
	s.destroy(ctx)
	s.operate(ctx, s.client.Resume)
	s.check("notes.txt came back from the checkpoint", s.box.Seeded && s.read(ctx, "notes.txt") == "second draft")
	s.recall(ctx, sandbox.Native)
}

func (s *story) resumeByBootstrap(ctx context.Context) {
	s.destroy(ctx)
	layers, _ := filepath.Glob(s.home.Path("bucket", "sandboxes", "*", "sessions", "*")) // the pattern is valid
	for _, layer := range layers {
		s.err = errors.Join(s.err, os.Truncate(layer, 10))
	}
	s.operate(ctx, s.client.Resume)
	s.check("notes.txt came back again", s.read(ctx, "notes.txt") == "second draft")
	s.recall(ctx, sandbox.Bootstrap)
}

func (s *story) watch() starter.Option {
	return starter.Observe(starter.Observer{
		Setup: &display.Lines{Each: func(line string) { s.Screen.Printf("      %s\n", s.Screen.Paint(display.Dim, "│ "+line)) }},
		Step: func(step starter.Step) {
			if !step.Ended && step.Detail == "" {
				s.Screen.Printf("    %s\n", s.Screen.Paint(display.Dim, step.Label))
			}
		},
	})
}

func (s *story) operate(ctx context.Context, run func(context.Context, string, ...starter.Option) (starter.Outcome, error)) {
	if s.err == nil {
		s.box, s.err = run(ctx, name, s.watch())
	}
}

func (s *story) check(claim string, holds bool) {
	switch {
	case s.err != nil:
	case holds:
		s.Screen.Printf("  %s %s\n", s.Screen.Paint(display.Green, "✓"), claim)
	default:
		s.err = fmt.Errorf("the demo's check failed: %s", claim)
	}
}

func (s *story) say(ctx context.Context, prompt string) (reply starter.Reply) {
	if s.err == nil {
		s.Screen.Printf("  you:   %s\n", strings.ReplaceAll(prompt, "\n", "\n         "))
		reply, s.err = s.client.Prompt(ctx, sandbox.Ref{Sandbox: name}, prompt)
		s.Screen.Printf("  agent: %s\n", display.Line(reply.Reply))
	}
	return reply
}

func (s *story) recall(ctx context.Context, memory sandbox.Memory) {
	reply := s.say(ctx, "What is the codeword?")
	remembers := strings.Contains(reply.Reply, codeword) && reply.Memory == memory
	if memory == sandbox.Native {
		s.check("the agent remembers, from its own session", remembers && reply.ACPSessionID == s.session)
	} else {
		s.check("the agent remembers, from the transcript, as "+reply.MemoryReason, remembers && reply.ACPSessionID != s.session)
	}
}

// read returns "" for a file that is not there.
func (s *story) read(ctx context.Context, path string) string {
	var content strings.Builder
	if s.err == nil {
		_, s.err = s.client.Exec(ctx, name, starter.Command{Args: []string{"cat", path}, Stdout: &content})
	}
	return strings.TrimSpace(content.String())
}

func (s *story) destroy(ctx context.Context) {
	for _, kind := range runtimes.Kinds {
		resources, err := s.engine.List(ctx, kind)
		for _, resource := range resources {
			if resource.Name == strings.TrimSuffix(s.box.Volumes[0], "-workspace") || slices.Contains(s.box.Volumes, resource.Name) {
				err = errors.Join(err, s.engine.Remove(ctx, kind, resource.Name))
			}
		}
		s.err = errors.Join(s.err, err)
	}
	now, err := s.client.Status(ctx, name)
	s.err = errors.Join(s.err, err)
	s.check("respawn sees that the sandbox is "+string(now.State), now.State == sandbox.Recycled)
}
