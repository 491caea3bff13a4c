package testsuite_test

import (
	"context"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

var (
	operations = flag.Int("operations", 45, "how many operations the random test runs")
	seed       = flag.Uint64("seed", 1, "the random test's seed")
	faultEvery = flag.Int("fault-every", 5, "one in so many of a random test's operations meets a fault")
)

// randomInstall makes the file that a sandbox's words go in, so that they are written to a file of the install.
const randomInstall = `mkdir -p deps; touch deps/words; ln -sf deps/words words
echo installed | tee deps/lib > /installed; export INSTALLED=installed`

// faultSource is the part of a random run that depends on the runtime.
type faultSource interface {
	// arm prepares a fault for a tenant's next operation. Its result is called when that operation has ended.
	arm(t *tenant) (disarm func())
	// reconfigure replaces the workers with ones that have other settings.
	reconfigure()
}

// randomRun runs clients side by side, each on a sandbox of its own, while faults strike.
type randomRun struct {
	*world
	client *starter.Client
	source faultSource
	// faultEvery is the number of operations for each fault, on average.
	faultEvery int
	// striking lets one fault at a time be under way, and lastStrike is when the last was over.
	striking   sync.Mutex
	lastStrike atomic.Int64

	mu    sync.Mutex
	tally map[string]int
}

func newRandomRun(w *world, source faultSource) *randomRun {
	return &randomRun{world: w, client: w.client(), source: source, faultEvery: *faultEvery, tally: map[string]int{}}
}

func (r *randomRun) count(what string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tally[what]++
}

// disturb runs something that may make any tenant's operation fail.
func (r *randomRun) disturb(what string, strike func()) {
	r.striking.Lock()
	defer r.striking.Unlock()
	r.count(what)
	r.lastStrike.Store(math.MaxInt64)
	strike()
	r.lastStrike.Store(time.Now().UnixNano())
}

// disturbedSince allows for an outage, which lasts a second after its strike.
func (r *randomRun) disturbedSince(t time.Time) bool {
	return r.lastStrike.Load() > t.Add(-2*time.Second).UnixNano()
}

// play shares a number of operations among three tenants. The sandboxes of all but the first have an install.
func (r *randomRun) play(operations int, plain sandbox.Spec) {
	const clients = 3
	installed := plain
	installed.Install.Script = r.write("install.sh", randomInstall)
	var running sync.WaitGroup
	for n := range uint64(clients) {
		running.Go(func() {
			random := rand.New(rand.NewPCG(*seed, n))
			tenant := &tenant{randomRun: r, name: fmt.Sprint("box", n), spec: installed, random: random}
			if n == 0 {
				tenant.spec = plain
			}
			tenant.verify()
			for range (operations + clients - 1) / clients {
				tenant.step()
			}
			tenant.verify()
		})
	}
	running.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Log(r.tally)
}

// requireNothingStranded waits until no request is under way or queued.
func (w *world) requireNothingStranded() {
	w.Helper()
	busy := func(box sandbox.Sandbox) bool {
		return box.Operation != nil || len(box.Queue) > 0 || box.Conversations[0].Live
	}
	testenv.Eventually(w, "nothing is stranded", func() bool {
		return len(w.histories("ExecutionStatus = 'Running' AND WorkflowType != 'Sandbox'")) == 0 &&
			!slices.ContainsFunc(asJSON[[]sandbox.Sandbox](w, "ls"), busy)
	})
}

// tenant is a client and its model of its sandbox.
type tenant struct {
	*randomRun
	name   string
	spec   sandbox.Spec
	random *rand.Rand
	// wasStruck says that a fault has hit this sandbox since its last check, and may show yet.
	wasStruck atomic.Bool
	// resetInDoubt says that a reset failed with no word that it was undone, so that it may have been done.
	resetInDoubt bool
	// rewindInDoubt is the same for a rewind, by the word of its turn. rewound are the words that must be gone.
	rewindInDoubt string
	rewound       []string
	// told are the words of the turns that reported success. The file has all of must, and may have some of may.
	told, must, may []string
	words           int
}

// suffer runs a fault that is aimed at this tenant's sandbox.
func (t *tenant) suffer(fault string, strike func()) {
	t.disturb("fault: "+fault, func() {
		t.wasStruck.Store(true)
		strike()
	})
}

// try runs an operation, now and then with a fault. It may fail only near a fault.
func (t *tenant) try(name string, run func(context.Context) error) error {
	if t.random.IntN(t.faultEvery) == 0 {
		disarm := t.source.arm(t)
		defer disarm()
	}
	began := time.Now()
	err := t.mustEnd(name, run)
	if err != nil {
		faultWasNear := t.wasStruck.Load() || t.disturbedSince(began)
		require.True(t, faultWasNear, "%s of %s failed with no fault near: %v", name, t.name, err)
	}
	t.count(map[bool]string{true: "operations done", false: "operations failed"}[err == nil])
	return err
}

// mustEnd holds that every request ends. Its limit is far past all of respawn's own deadlines here.
func (t *tenant) mustEnd(name string, run func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	err := run(ctx)
	require.NoError(t, ctx.Err(), "%s of %s never ended", name, t.name)
	return err
}

// insist repeats what a user would, until the faults of the other clients let it through.
func (t *tenant) insist(what string, run func(context.Context) error) {
	var err error
	for range 10 {
		if err = t.mustEnd(what, run); err == nil {
			return
		}
		time.Sleep(time.Second) // an outage lasts that long
	}
	require.NoError(t, err, "%s of %s", what, t.name)
}

// revive gets the sandbox running, whatever state it was left in.
func (t *tenant) revive(ctx context.Context) error {
	_, err := t.client.Resume(ctx, t.name)
	switch sandbox.CodeOf(err) { //nolint:exhaustive // the rest are tried again
	case sandbox.CodeConflict:
		t.count("restarts out of the error state")
		_, err = t.client.Restart(ctx, t.name)
	case sandbox.CodeNotFound:
		require.Empty(t, t.told, "%s is gone", t.name)
		_, err = t.client.Create(ctx, t.name, t.spec)
	}
	return err
}

type lifecycleCall func(context.Context, string, ...starter.Option) (starter.Outcome, error)

func (t *tenant) goTo(goal sandbox.State, run lifecycleCall, options ...starter.Option) error {
	return t.try("the way to "+string(goal), func(ctx context.Context) error {
		outcome, err := run(ctx, t.name, options...)
		if sandbox.CodeOf(err) == sandbox.CodeConflict && goal == sandbox.Paused { // it is not running
			return nil
		}
		arrived := outcome.State == goal || (goal == sandbox.Stopped && outcome.State == sandbox.Recycled)
		require.True(t, err != nil || arrived, "%s is %s, not %s", t.name, outcome.State, goal)
		return err
	})
}

// tell runs a turn that plants a word in the agent's memory and in a file, and then does what more says.
func (t *tenant) tell(more string) error {
	t.words++
	word := fmt.Sprint("W", t.words)
	t.may = append(t.may, word)
	err := t.try("a prompt", func(ctx context.Context) error {
		text := fmt.Sprintf("The codeword is %s.\n!echo %[1]s >> words%s", word, more)
		_, err := t.client.Prompt(ctx, sandbox.Ref{Sandbox: t.name}, text)
		return err
	})
	if err == nil {
		t.told, t.must = append(t.told, word), append(t.must, word)
	}
	return err
}

// regret runs a turn and rewinds it.
func (t *tenant) regret() error {
	began := time.Now()
	// A turn that was near a fault may lack the checkpoints around it.
	if err := t.tell(""); err != nil || t.wasStruck.Load() || t.disturbedSince(began) {
		return err
	}
	word := t.told[len(t.told)-1]
	turns, err := t.client.Log(t.Context(), sandbox.Ref{Sandbox: t.name})
	if err != nil {
		return err
	}
	// The agent may have gone on by itself since.
	before := slices.IndexFunc(turns, func(turn sandbox.Turn) bool { return wordIn(turn) == word })
	err = t.try("a rewind", func(ctx context.Context) error {
		_, err := t.client.Rewind(ctx, sandbox.Ref{Sandbox: t.name}, starter.Rewinding{To: &before})
		return err
	})
	if err == nil {
		t.forget(word)
	} else if !sandbox.AsError(err).Compensated {
		t.rewindInDoubt = word
	}
	return err
}

func (t *tenant) forget(word string) {
	isWord := func(other string) bool { return other == word }
	t.told = slices.DeleteFunc(t.told, isWord)
	t.must = slices.DeleteFunc(t.must, isWord)
	t.may = slices.DeleteFunc(t.may, isWord)
	t.rewound = append(t.rewound, word)
}

var wordPattern = regexp.MustCompile(`W\d+`)

func wordIn(turn sandbox.Turn) string { return wordPattern.FindString(turn.Prompt) }

func (t *tenant) reset() error {
	var options []starter.Option
	if t.random.IntN(2) == 0 {
		options = append(options, starter.NoCache())
	}
	err := t.goTo(sandbox.Running, t.client.Reset, options...)
	if err == nil {
		t.must, t.may = nil, nil
	} else {
		t.resetInDoubt = !sandbox.AsError(err).Compensated
	}
	return err
}

func (t *tenant) remove() {
	t.verify()
	if t.goTo(sandbox.Removed, t.client.Remove) != nil {
		t.insist("rm", func(ctx context.Context) error {
			_, err := t.client.Remove(ctx, t.name)
			return map[bool]error{false: err}[sandbox.CodeOf(err) == sandbox.CodeNotFound]
		})
	}
	t.told, t.must, t.may = nil, nil, nil
	t.verify()
}

func (t *tenant) step() {
	var err error
	switch roll := t.random.IntN(40); {
	case roll < 11:
		err = t.tell("")
	case roll < 13:
		err = t.regret()
	case roll < 14:
		err = t.tell("; echo $RANDOM$$ > package-lock.json") // the next start runs the install in place
	case roll < 15:
		t.source.reconfigure()
	case roll < 16:
		err = t.tell("\n&sleep 0.3") // it wakes the agent, in the middle of whatever comes next
	case roll < 20:
		err = t.goTo(sandbox.Running, t.client.Restart)
	case roll < 23:
		err = t.goTo(sandbox.Running, t.client.Reset, starter.KeepWorkspace())
	case roll < 25:
		err = t.reset()
	case roll < 28:
		err = t.goTo(sandbox.Paused, t.client.Pause)
	case roll < 31:
		err = t.goTo(sandbox.Stopped, t.client.Stop)
	case roll < 35:
		err = t.goTo(sandbox.Recycled, t.client.Recycle)
	case roll < 39:
		err = t.goTo(sandbox.Running, t.client.Resume)
	default:
		t.remove()
	}
	if due := t.random.IntN(8) == 0; due || err != nil || t.wasStruck.Load() {
		t.verify()
	}
}

// verify checks the files, the agent's memory and the transcript against the model.
func (t *tenant) verify() {
	var reply starter.Reply
	var turns []sandbox.Turn
	ref := sandbox.Ref{Sandbox: t.name}
	t.wasStruck.Store(false)
	t.insist("a check", func(ctx context.Context) (err error) {
		if err = t.revive(ctx); err == nil {
			const look = "!cat words 2>/dev/null; echo end; cat deps/lib /installed 2>/dev/null; echo $INSTALLED\n"
			reply, err = t.client.Prompt(ctx, ref, look+askCodeword)
		}
		if err == nil {
			turns, err = t.client.Log(ctx, ref)
		}
		return err
	})
	file, memory, _ := strings.Cut(reply.Reply, "end\n")
	if !t.spec.Install.IsZero() {
		require.Equal(t, 3, strings.Count(memory, "installed\n"), "%s lacks a part of its install: %s", t.name, memory)
	}
	lines := strings.Fields(file)
	if t.resetInDoubt && len(lines) == 0 { // all or nothing
		t.must, t.may = nil, nil
	}
	t.resetInDoubt = false
	remembered := wordPattern.FindAllString(memory, -1)
	if t.rewindInDoubt != "" && !slices.Contains(remembered, t.rewindInDoubt) { // then the file must lack it too
		t.forget(t.rewindInDoubt)
	}
	t.rewindInDoubt = ""
	for _, word := range t.rewound {
		require.NotContains(t, remembered, word, "%s remembers a turn that was rewound", t.name)
	}
	require.Subset(t, lines, t.must, "%s lost work that was reported done", t.name)
	require.Subset(t, t.may, lines, t.name)
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(lines))), len(lines), "a prompt to %s ran twice", t.name)
	require.Subset(t, remembered, t.told, "%s has forgotten", t.name)
	var logged []string
	for _, turn := range turns {
		if word := wordIn(turn); slices.Contains(t.told, word) {
			logged = append(logged, word)
		}
	}
	require.Equal(t, strings.Join(t.told, " "), strings.Join(logged, " "), "the turns in the log of %s", t.name)
	t.count("checks with memory " + string(reply.Memory))
}

func TestRandomOperationsAndFaultsLoseNothingThatWasReported(t *testing.T) {
	t.Parallel()
	c := &chaos{hooked: withHooks(t, testenv.PrivateEngine(t, chaosEngine))}
	c.obeyModes()
	c.replaceWorker()
	c.shared = newRandomRun(c.world, c)
	spec := c.spec()
	c.on(func(p point) verdict {
		stored, _ := c.fuses.Load(strings.Split(p.WorkflowID+"/", "/")[1])
		if fuse, ok := stored.(func(point)); ok {
			fuse(p)
		}
		return goOn
	})
	c.shared.play(*operations, spec)
	c.requireNoLeak()
	c.requireNothingStranded()
}
