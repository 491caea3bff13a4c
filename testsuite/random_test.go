package testsuite_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/testenv"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

var (
	operations = flag.Int("operations", 45, "how many operations the random test runs")
	seed       = flag.Uint64("seed", 1, "the random test's seed")
)

// tenant is a client and its model of its sandbox.
type tenant struct {
	*chaos
	name   string
	random *rand.Rand
	// told are the words of the turns that reported success. The file has all of must, and may have some of may.
	told, must, may []string
	words           int
}

// try runs an operation, one time in five with a fault at one of its points. It may fail only near a fault.
func (t *tenant) try(name string, run func() error) bool {
	if t.random.IntN(5) == 0 {
		var points atomic.Int64
		chosen, when := faults[t.random.IntN(len(faults))], 1+t.random.Int64N(14)
		t.fuses.Store(t.name, func(p point) {
			if points.Add(1) == when {
				t.striking.Lock()
				defer t.striking.Unlock()
				t.count("fault: " + chosen.name)
				t.struck(func() { chosen.strike(t.chaos, t.name, p) })
			}
		})
		defer t.fuses.Delete(t.name)
	}
	began := time.Now()
	err := run()
	if err != nil {
		require.True(t, t.disturbedSince(began), "%s of %s failed with no fault near: %v", name, t.name, err)
	}
	t.count(map[bool]string{true: "operations done", false: "operations failed"}[err == nil])
	return err == nil
}

// insist repeats what a user would, until the faults of the other clients let it through.
func (t *tenant) insist(what string, run func() error) {
	var err error
	for range 10 {
		if err = run(); err == nil {
			return
		}
		time.Sleep(time.Second) // an outage lasts that long
	}
	require.NoError(t, err, "%s of %s", what, t.name)
}

// revive gets the sandbox running, whatever state it was left in.
func (t *tenant) revive() error {
	_, err := t.client.Resume(t.Context(), t.name)
	switch sandbox.CodeOf(err) { //nolint:exhaustive // the rest are tried again
	case sandbox.CodeConflict:
		t.count("restarts out of the error state")
		_, err = t.client.Restart(t.Context(), t.name)
	case sandbox.CodeNotFound:
		require.Empty(t, t.told, "%s is gone", t.name)
		_, err = t.client.Create(t.Context(), t.name, sandbox.Spec{Image: t.image, Agent: sandbox.Agent{Name: sandbox.Scripted}, Memory: 96 << 20, Network: sandbox.NetworkNone})
	}
	return err
}

func (t *tenant) step() {
	ctx, ref := t.Context(), sandbox.Ref{Sandbox: t.name}
	to := func(goal sandbox.State, run func(context.Context, string, ...starter.Option) (starter.Outcome, error), options ...starter.Option) bool {
		return t.try("the way to "+string(goal), func() error {
			outcome, err := run(ctx, t.name, options...)
			if sandbox.CodeOf(err) == sandbox.CodeConflict && goal == sandbox.Paused { // it is not running
				return nil
			}
			require.True(t, err != nil || outcome.State == goal || (goal == sandbox.Stopped && outcome.State == sandbox.Recycled), "%s is %s, not %s", t.name, outcome.State, goal)
			return err
		})
	}
	var done bool
	switch roll := t.random.IntN(40); {
	case roll < 16:
		t.words++
		word := fmt.Sprint("W", t.words)
		t.may = append(t.may, word)
		if done = t.try("a prompt", func() error {
			_, err := t.client.Prompt(ctx, ref, fmt.Sprintf("The codeword is %s.\n!echo %[1]s >> words", word))
			return err
		}); done {
			t.told, t.must = append(t.told, word), append(t.must, word)
		}
	case roll < 20:
		done = to(sandbox.Running, t.client.Restart)
	case roll < 23:
		done = to(sandbox.Running, t.client.Reset, starter.KeepWorkspace())
	case roll < 25:
		if t.must, done = nil, to(sandbox.Running, t.client.Reset); done {
			t.may = nil
		}
	case roll < 28:
		done = to(sandbox.Paused, t.client.Pause)
	case roll < 31:
		done = to(sandbox.Stopped, t.client.Stop)
	case roll < 35:
		done = to(sandbox.Recycled, t.client.Recycle)
	case roll < 39:
		done = to(sandbox.Running, t.client.Resume)
	default:
		t.verify()
		if !to(sandbox.Removed, t.client.Remove) {
			t.insist("rm", func() error {
				_, err := t.client.Remove(ctx, t.name)
				return map[bool]error{false: err}[sandbox.CodeOf(err) == sandbox.CodeNotFound]
			})
		}
		t.told, t.must, t.may, done = nil, nil, nil, false
	}
	if !done || t.random.IntN(8) == 0 {
		t.verify()
	}
}

// verify checks the files, the agent's memory and the transcript against the model.
func (t *tenant) verify() {
	var reply starter.Reply
	var turns []sandbox.Turn
	ref := sandbox.Ref{Sandbox: t.name}
	t.insist("a check", func() (err error) {
		if err = t.revive(); err == nil {
			reply, err = t.client.Prompt(t.Context(), ref, "!cat words 2>/dev/null; echo end\n"+askCodeword)
		}
		if err == nil {
			turns, err = t.client.Log(t.Context(), ref)
		}
		return err
	})
	file, memory, _ := strings.Cut(reply.Reply, "end\n")
	lines := strings.Fields(file)
	require.Subset(t, lines, t.must, "%s lost work that was reported done", t.name)
	require.Subset(t, t.may, lines, t.name)
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(lines))), len(lines), "a prompt to %s ran twice", t.name)
	require.Subset(t, regexp.MustCompile(`W\d+`).FindAllString(memory, -1), t.told, "%s has forgotten", t.name)
	var logged []string
	for _, turn := range turns {
		if word := regexp.MustCompile(`W\d+`).FindString(turn.Prompt); slices.Contains(t.told, word) {
			logged = append(logged, word)
		}
	}
	require.Equal(t, t.told, logged, t.name)
	t.count("checks with memory " + string(reply.Memory))
}

func TestRandomOperationsAndFaultsLoseNothingThatWasReported(t *testing.T) {
	t.Parallel()
	c := &chaos{hooked: withHooks(t, testenv.PrivateEngine(t, chaosEngine)), tally: map[string]int{}}
	c.client = c.hooked.client()
	c.on(func(p point) verdict {
		stored, _ := c.fuses.Load(strings.Split(p.WorkflowID+"/", "/")[1])
		if fuse, ok := stored.(func(point)); ok {
			fuse(p)
		}
		return goOn
	})
	const clients = 3
	var running sync.WaitGroup
	for n := range uint64(clients) {
		running.Go(func() {
			tenant := &tenant{chaos: c, name: fmt.Sprint("box", n), random: rand.New(rand.NewPCG(*seed, n))}
			tenant.verify()
			for range (*operations + clients - 1) / clients {
				tenant.step()
			}
			tenant.verify()
		})
	}
	running.Wait()
	t.Log(c.tally)
	c.requireNoLeak()
}
