package testsuite_test

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

const chaosEngine = "chaos"

// chaos is the [faultSource] for Docker. It strikes at random activities.
type chaos struct {
	*hooked
	shared *randomRun
	// unreadable counts the strikes of that kind, each of which takes another folder.
	unreadable atomic.Int64
	// fuses has, by sandbox, what is called at each of its points.
	fuses sync.Map
}

func (c *chaos) arm(t *tenant) (disarm func()) {
	var points atomic.Int64
	chosen := faults[t.random.IntN(len(faults))]
	when := 1 + t.random.Int64N(14)
	c.fuses.Store(t.name, func(p point) {
		if points.Add(1) == when {
			t.suffer(chosen.name, func() { chosen.strike(c, t.name, p) })
		}
	})
	return func() { c.fuses.Delete(t.name) }
}

type fault struct {
	name   string
	strike func(c *chaos, name string, p point)
}

func (c *chaos) docker(name string, args ...string) {
	ids, _ := c.engine.Try("ps", "--all", "--quiet", "--filter", "name=respawn-"+name+"-")
	for id := range strings.FieldsSeq(ids) {
		_, _ = c.engine.Try("unpause", id)
		_, _ = c.engine.Try(slices.Replace(slices.Clone(args), slices.Index(args, "ID"), slices.Index(args, "ID")+1, id)...)
	}
}

var faults = []fault{
	{"worker killed", func(c *chaos, _ string, p point) { c.crashAt(p) }},
	{"container removed", func(c *chaos, name string, _ point) { c.docker(name, "rm", "--force", "ID") }},
	{"container and volumes removed", func(c *chaos, name string, _ point) {
		c.docker(name, "rm", "--force", "ID")
		volumes, _ := c.engine.Try("volume", "ls", "--quiet", "--filter", "name=respawn-"+name+"-")
		_, _ = c.engine.Try(append([]string{"volume", "rm"}, strings.Fields(volumes)...)...)
	}},
	{"out of memory", func(c *chaos, name string, _ point) { c.docker(name, "exec", "ID", "tail", "/dev/zero") }},
	{"agent killed", func(c *chaos, name string, _ point) {
		c.docker(name, "exec", "ID", "sh", "-c", `kill -9 $(grep -la 'standin.agen[t]' /proc/[0-9]*/cmdline | cut -d/ -f3)`)
	}},
	{"engine restarted", func(c *chaos, _ string, _ point) { testenv.RestartEngine(c, chaosEngine) }},
	{"workflow terminated", func(c *chaos, _ string, p point) {
		_ = c.cluster.TerminateWorkflow(context.Background(), p.WorkflowID, "", "by an operator")
	}},
	{"guest stalled", func(c *chaos, name string, _ point) {
		c.docker(name, "exec", "ID", "sh", "-c", signalGuest("STOP"))
	}},
	{"guest slow", func(c *chaos, name string, _ point) {
		c.docker(name, "exec", "--detach", "ID", "sh", "-c", signalGuest("STOP")+"; sleep 2; "+signalGuest("CONT"))
	}},
	{"model broken", func(c *chaos, name string, _ point) { c.breakModel(name, "broken") }},
	{"model refusing", func(c *chaos, name string, _ point) { c.breakModel(name, "refusal") }},
	{"request cancelled", func(c *chaos, _ string, p point) {
		_ = c.cluster.CancelWorkflow(context.Background(), p.WorkflowID, "")
	}},
	{"request aborted", func(c *chaos, name string, p point) {
		_, _ = c.shared.client.Abort(context.Background(), name, path.Base(p.WorkflowID), starter.Detach())
	}},
	{"entity cancelled", func(c *chaos, name string, _ point) {
		_ = c.cluster.CancelWorkflow(context.Background(), wire.EntityID(name), "")
	}},
	{"bucket cut", func(c *chaos, _ string, _ point) {
		marker := filepath.Join(c.home, "bucket", "installation.json")
		_ = os.Rename(marker, marker+".away")
		time.AfterFunc(time.Second, func() { _ = os.Rename(marker+".away", marker) })
	}},
	{"bucket full", func(c *chaos, _ string, _ point) {
		worker := c.currentWorker()
		worker.limitFiles("0")
		time.AfterFunc(time.Second, func() { worker.limitFiles("unlimited") })
	}},
	{"bucket unreadable during a sweep", func(c *chaos, _ string, _ point) {
		patterns := []string{
			"names", "sandboxes", "sandboxes/*/records", "sandboxes/*/checkpoints", "sandboxes/*/conversations",
		}
		folders, _ := filepath.Glob(filepath.Join(c.home, "bucket", patterns[c.unreadable.Add(1)%int64(len(patterns))]))
		setMode := func(mode os.FileMode) {
			for _, folder := range folders {
				_ = os.Chmod(folder, mode)
			}
		}
		setMode(0)
		options := client.StartWorkflowOptions{TaskQueue: wire.TaskQueue}
		_, _ = c.cluster.ExecuteWorkflow(context.Background(), options, "Sweep")
		time.AfterFunc(time.Second, func() { setMode(0o700) })
	}},
}

// reconfigure replaces the worker with one that has overlays if the last had none, and the other way round.
func (c *chaos) reconfigure() {
	c.shared.disturb("overlays switched", func() {
		c.noOverlays.Store(!c.noOverlays.Load())
		c.replaceWorker()
	})
}

// breakModel leaves the file that makes the awkward agent's next prompt fail.
func (c *chaos) breakModel(name, fault string) {
	c.docker(name, "exec", "ID", "sh", "-c", "echo "+fault+" > /workspace/model-fault")
}

func (h *hooked) currentWorker() *process {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.worker
}

// spec returns that of a small sandbox with the awkward agent, for which it makes an image.
func (c *chaos) spec() sandbox.Spec {
	const image = "respawn-test-awkward"
	c.engine.Run(c, "create", "--name", image, c.image, "true")
	c.engine.Run(c, "cp", standin(), image+":/standin")
	c.engine.Run(c, "commit", image, image)
	c.engine.Run(c, "rm", image)
	c.Cleanup(func() { _, _ = c.engine.Try("rmi", "--force", image) })
	return sandbox.Spec{
		Image:      image,
		Memory:     96 << 20,
		Network:    sandbox.NetworkNone,
		Checkpoint: sandbox.CheckpointPolicy{Exclude: []string{"model-fault"}},
		Agent: sandbox.Agent{
			Command:      []string{"/standin", "agent"},
			StateEnv:     "SCRIPTED_HOME",
			SessionFiles: []string{"sessions/*"},
		},
	}
}
