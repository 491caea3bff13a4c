package testsuite_test

import (
	"context"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/respawn/respawn/internal/testenv"
	"github.com/respawn/respawn/starter"
)

const chaosEngine = "chaos"

// chaos runs clients side by side, each on a sandbox of its own, and strikes at random activities.
type chaos struct {
	*hooked
	client *starter.Client
	// striking lets one fault at a time be under way, and lastStrike is when the last was over.
	striking   sync.Mutex
	lastStrike atomic.Int64
	// fuses has, by sandbox, what is called at each of its points.
	fuses sync.Map

	mu    sync.Mutex
	tally map[string]int
}

func (c *chaos) count(what string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tally[what]++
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

func (c *chaos) struck(strike func()) {
	c.lastStrike.Store(math.MaxInt64)
	strike()
	c.lastStrike.Store(time.Now().UnixNano())
}

// disturbedSince allows for an outage, which lasts a second after its strike.
func (c *chaos) disturbedSince(t time.Time) bool {
	return c.lastStrike.Load() > t.Add(-2*time.Second).UnixNano()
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
		c.docker(name, "exec", "ID", "sh", "-c", `kill -9 $(grep -la 'scripted-agen[t]' /proc/[0-9]*/cmdline | cut -d/ -f3)`)
	}},
	{"engine restarted", func(c *chaos, _ string, _ point) { testenv.RestartEngine(c, chaosEngine) }},
	{"workflow terminated", func(c *chaos, _ string, p point) {
		_ = c.cluster.TerminateWorkflow(context.Background(), p.WorkflowID, "", "by an operator")
	}},
	{"bucket failing", func(c *chaos, _ string, _ point) {
		marker := filepath.Join(c.home, "bucket", "installation.json")
		_ = os.Rename(marker, marker+".away")
		time.AfterFunc(time.Second, func() { _ = os.Rename(marker+".away", marker) })
	}},
	{"bucket full", func(c *chaos, _ string, _ point) {
		limit := func(size string) {
			_, _ = testenv.Output(context.Background(), nil, "prlimit", "--fsize="+size+":", "--pid", strconv.Itoa(c.workerID()))
		}
		limit("0")
		time.AfterFunc(time.Second, func() { limit("unlimited") })
	}},
}

func (h *hooked) workerID() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.worker.cmd.Process.Pid
}
