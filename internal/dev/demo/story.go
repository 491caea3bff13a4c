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
	// setupScript counts its runs in the workspace, and fails when told to.
	setupScript = `echo run >> setup-runs
echo "setup.sh has run $(grep -c run setup-runs) time(s) in this workspace"
test -z "$BREAK_SETUP"
`
)

var mainConversation = sandbox.Ref{Sandbox: name}

// story is the steps of the demo, and what they share.
type story struct {
	Options
	home   home.Dir
	engine runtimes.Runtime
	client *starter.Client
	// err is the first failure. Once it is set, operate, say, read and check do nothing, so a chapter can be
	// written as a plain list of steps.
	err error
	// box is the sandbox as the last operation left it.
	box            starter.Outcome
	firstSessionID string
}

// tell runs the chapters in order, and stops after the first that fails.
func (s *story) tell(ctx context.Context, ui string) error {
	chapters := []struct {
		title string
		run   func(context.Context)
	}{
		{"Create a sandbox, and plant a codeword and a file", s.create},
		{"Restart: stop, start, run setup.sh", s.restart},
		{"Reset with a setup.sh that fails: the saga undoes itself", s.failToReset},
		{"Reset: a clean container for the same conversation", s.reset},
		{"Destroy the container and its volumes, then resume from the bucket", s.resumeNatively},
		{"Rewind: take a turn back, in the files and in the agent's memory", s.rewind},
		{"Try: give one prompt to three forks, and keep the best", s.try},
		{"Destroy the sandbox again, damage the session blob, and resume by bootstrap", s.resumeByBootstrap},
	}
	for _, chapter := range chapters {
		s.Screen.Printf("\n%s\n", s.Screen.Paint(display.Bold, chapter.title))
		chapter.run(ctx)
		if s.err != nil {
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

func (s *story) create(ctx context.Context) {
	spec := sandbox.Spec{
		Image:   s.Image,
		Agent:   sandbox.Agent{Name: sandbox.Scripted},
		Setup:   s.home.Path("setup.sh"),
		Network: sandbox.NetworkNone,
	}
	s.err = os.WriteFile(spec.Setup, []byte(setupScript), 0o600)
	if s.err != nil {
		return
	}
	s.box, s.err = s.client.Create(ctx, name, spec, s.showProgress())
	reply := s.say(ctx, "The codeword is "+codeword+".\n!echo first draft > notes.txt")
	s.firstSessionID = reply.ACPSessionID
	s.check("notes.txt is there", s.read(ctx, "notes.txt") == "first draft")
}

func (s *story) restart(ctx context.Context) {
	oldContainer := s.box.ContainerID
	s.operate(ctx, s.client.Restart)
	s.check("it is the same container, and setup.sh ran again",
		s.box.ContainerID == oldContainer && s.read(ctx, "setup-runs") == "run\nrun")
	s.check("notes.txt is still there", s.read(ctx, "notes.txt") == "first draft")
	s.checkMemory(ctx, sandbox.Native)
}

func (s *story) failToReset(ctx context.Context) {
	oldContainer := s.box.ContainerID
	breakSetup := starter.Change{Spec: sandbox.Spec{Env: map[string]string{"BREAK_SETUP": "1"}}}
	_, s.err = s.client.Set(ctx, name, breakSetup)
	if s.err != nil {
		return
	}
	_, resetErr := s.client.Reset(ctx, name, s.showProgress())
	s.check("the reset failed and was compensated", resetErr != nil && sandbox.AsError(resetErr).Compensated)
	if s.err != nil {
		return
	}
	s.box, s.err = s.client.Set(ctx, name, starter.Change{Unset: []string{"env"}})
	s.check("the old container is back, with notes.txt",
		s.box.ContainerID == oldContainer && s.read(ctx, "notes.txt") == "first draft")
}

func (s *story) reset(ctx context.Context) {
	oldContainer := s.box.ContainerID
	s.operate(ctx, s.client.Reset)
	s.check("the container is new, and notes.txt is gone",
		s.box.ContainerID != oldContainer && s.read(ctx, "notes.txt") == "")
	s.checkMemory(ctx, sandbox.Native)
	s.say(ctx, "!echo second draft > notes.txt")
}

func (s *story) resumeNatively(ctx context.Context) {
	s.destroy(ctx)
	s.operate(ctx, s.client.Resume)
	s.check("notes.txt came back from the checkpoint", s.box.Seeded && s.read(ctx, "notes.txt") == "second draft")
	s.checkMemory(ctx, sandbox.Native)
}

func (s *story) resumeByBootstrap(ctx context.Context) {
	s.destroy(ctx)
	s.damageSessionBlob()
	s.operate(ctx, s.client.Resume)
	s.check("notes.txt came back again", s.read(ctx, "notes.txt") == "second draft")
	s.checkMemory(ctx, sandbox.Bootstrap)
}

// showProgress prints the steps of an operation, and the output of setup.sh.
func (s *story) showProgress() starter.Option {
	printSetupLine := func(line string) {
		s.Screen.Printf("      %s\n", s.Screen.Paint(display.Dim, "│ "+line))
	}
	printStep := func(step starter.Step) {
		if !step.Ended && step.Detail == "" {
			s.Screen.Printf("    %s\n", s.Screen.Paint(display.Dim, step.Label))
		}
	}
	return starter.Observe(starter.Observer{Setup: &display.Lines{Each: printSetupLine}, Step: printStep})
}

// operation is a method of the client, such as Restart.
type operation func(ctx context.Context, name string, options ...starter.Option) (starter.Outcome, error)

func (s *story) operate(ctx context.Context, run operation) {
	if s.err != nil {
		return
	}
	s.box, s.err = run(ctx, name, s.showProgress())
}

func (s *story) check(claim string, holds bool) {
	if s.err != nil {
		return
	}
	if !holds {
		s.err = fmt.Errorf("the demo's check failed: %s", claim)
		return
	}
	s.Screen.Printf("  %s %s\n", s.Screen.Paint(display.Green, "✓"), claim)
}

// say prompts the agent, and prints both sides.
func (s *story) say(ctx context.Context, prompt string) (reply starter.Reply) {
	if s.err != nil {
		return starter.Reply{}
	}
	s.Screen.Printf("  you:   %s\n", strings.ReplaceAll(prompt, "\n", "\n         "))
	reply, s.err = s.client.Prompt(ctx, mainConversation, prompt)
	s.Screen.Printf("  agent: %s\n", display.SafeLine(reply.Reply))
	return reply
}

// checkMemory checks that the agent still knows the codeword, and by which kind of memory.
func (s *story) checkMemory(ctx context.Context, memory sandbox.Memory) {
	reply := s.say(ctx, "What is the codeword?")
	remembers := strings.Contains(reply.Reply, codeword) && reply.Memory == memory
	sameSession := reply.ACPSessionID == s.firstSessionID
	if memory == sandbox.Native {
		s.check("the agent remembers, from its own session", remembers && sameSession)
	} else {
		s.check("the agent remembers, from the transcript, as "+reply.MemoryReason, remembers && !sameSession)
	}
}

// read returns a file of the workspace, or "" if it is not there.
func (s *story) read(ctx context.Context, path string) string {
	if s.err != nil {
		return ""
	}
	var content strings.Builder
	_, s.err = s.client.Exec(ctx, name, starter.Command{Args: []string{"cat", path}, Stdout: &content})
	return strings.TrimSpace(content.String())
}

// destroy removes the sandbox's container and volumes through the engine, without telling the worker.
func (s *story) destroy(ctx context.Context) {
	for _, kind := range runtimes.Kinds {
		resources, err := s.engine.List(ctx, kind)
		s.addError(err)
		for _, resource := range resources {
			if s.belongsToSandbox(resource.Name) {
				s.addError(s.engine.Remove(ctx, kind, resource.Name))
			}
		}
	}
	status, err := s.client.Status(ctx, name)
	s.addError(err)
	s.check("respawn sees that the sandbox is "+string(status.State), status.State == sandbox.Recycled)
}

func (s *story) belongsToSandbox(resource string) bool {
	// The workspace volume is named after the container.
	container := strings.TrimSuffix(s.box.Volumes[0], "-workspace")
	return resource == container || slices.Contains(s.box.Volumes, resource)
}

// damageSessionBlob cuts short each layer of the agent's session in the bucket.
func (s *story) damageSessionBlob() {
	layers, _ := filepath.Glob(s.home.Path("bucket", "sandboxes", "*", "sessions", "*")) // The pattern is valid.
	for _, layer := range layers {
		s.addError(os.Truncate(layer, 10))
	}
}

func (s *story) addError(err error) { s.err = errors.Join(s.err, err) }
