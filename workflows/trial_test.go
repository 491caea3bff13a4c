package workflows_test

import (
	"fmt"
	"maps"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// trialWorld answers a trial's requests in the place of the entities.
type trialWorld struct {
	*harness
	// made has the files of each sandbox that exists, and running those that have a slot.
	made    map[string]wire.Files
	running map[string]bool
	slots   int
	prompts int
	// exitCode is that of the check on some files.
	exitCode func(wire.Files) int
}

func newTrialWorld(t *testing.T) *trialWorld {
	w := &trialWorld{
		harness:  withSandbox(t, wire.Turn),
		made:     map[string]wire.Files{},
		running:  map[string]bool{},
		slots:    sandbox.MaxAttempts,
		exitCode: func(wire.Files) int { return 0 },
	}
	registerNamed(w.fake, steps.Request.Name, w.answer)
	register(w.fake, steps.PlanTry, func(wire.Request) steps.TryPlan { return steps.TryPlan{} })
	register(w.fake, steps.WritePrompt, func(steps.PromptInput) wire.Prompt { return wire.Prompt{} })
	register(w.fake, steps.MeasureWork, func(steps.AttemptInput) sandbox.Work { return sandbox.Work{} })
	register(w.fake, steps.FindRun, func(wire.Request) *wire.Result { return nil })
	register(w.fake, steps.SaveRun, func(in steps.RunInput) wire.Result { return in.Result })
	// A state's checkpoint is the number of its turn.
	register(w.fake, steps.PlanBisect, func(in steps.BisectInput) (plan steps.BisectPlan) {
		for turn := in.Good; turn <= in.Bad; turn++ {
			files := wire.Files{Checkpoint: strconv.Itoa(turn)}
			plan.States = append(plan.States, steps.FilesState{Turns: sandbox.Range{First: turn, Last: turn}, Files: files})
		}
		return plan
	})
	return w
}

func (w *trialWorld) answer(ctx workflow.Context, request wire.Request) (wire.Result, error) {
	name := request.Sandbox
	switch request.Op {
	case wire.Fork, wire.Create:
		if len(w.running) >= w.slots {
			return wire.Result{}, wire.Final(&sandbox.Error{Code: sandbox.CodeCapacity, Compensated: true})
		}
		w.made[name] = request.Origin.Files
		w.running[name] = true
		return wire.Result{Made: &sandbox.Conversation{}}, nil
	case wire.Turn:
		w.prompts++
		return wire.Result{}, workflow.Sleep(ctx, w.turnTakes)
	case wire.Check:
		return wire.Result{Check: &sandbox.CheckResult{ExitCode: w.exitCode(w.made[name])}}, nil
	case wire.Stop:
		delete(w.running, name)
	case wire.Remove:
		delete(w.running, name)
		delete(w.made, name)
	default:
	}
	return wire.Result{}, nil
}

var aCheck = wire.ShellCommand("make test", sandbox.Duration(time.Minute))

var trialRequests = map[string]wire.Request{
	"try":    {Op: wire.Try, Check: aCheck, Trial: wire.Trial{Attempts: 2}},
	"bisect": {Op: wire.Bisect, Check: aCheck},
	"run":    {Op: wire.Run, Sandbox: "throwaway", Check: aCheck},
}

func TestATrialThatIsCancelledLeavesNoSandboxUnlessItsWorkIsDone(t *testing.T) {
	t.Parallel()
	for name, request := range trialRequests {
		t.Run(name, func(t *testing.T) {
			whole := newTrialWorld(t)
			whole.mustRun(request)
			for _, step := range slices.Compact(slices.Sorted(slices.Values(whole.labels()))) {
				t.Run(step, func(t *testing.T) {
					w := newTrialWorld(t)
					w.cancelDuring(step)
					ran := w.run(request)
					isPastCancelling := slices.Contains([]string{"Saving the receipt", "Saving the patch", "Removing throwaway",
						"Checking the namespace"}, step)
					if isPastCancelling {
						assert.Nil(t, ran.failure)
						assert.Equal(t, whole.made, w.made)
						return
					}
					assert.Equal(t, wire.Cancelled, ran.ending)
					assert.Empty(t, w.made)
				})
			}
		})
	}
}

func TestSixteenAttemptsShareOneSlotForHoursInAShortHistory(t *testing.T) {
	w := newTrialWorld(t)
	w.slots = 1
	w.turnTakes = 2 * time.Hour
	outcome := w.mustRun(wire.Request{Op: wire.Try, Trial: wire.Trial{Attempts: sandbox.MaxAttempts}})
	assert.Equal(t, sandbox.MaxAttempts, w.prompts)
	assert.Nil(t, outcome.Failure)
	assert.Empty(t, w.running)
	// A step and the timer before it are eleven events, and Temporal ends a workflow at 51,200.
	assert.Less(t, len(w.calls), 2500)
}

func TestAttemptsGiveUpAfterAnHourWithNoRoom(t *testing.T) {
	w := newTrialWorld(t)
	w.slots = 0
	ran := w.run(wire.Request{Op: wire.Try, Trial: wire.Trial{Attempts: 4}})
	assert.Equal(t, "no attempt has passed", ran.outcome.Failure.Message)
	assert.InDelta(t, 65, ran.end.Minutes(), 5)
}

// bisect runs one over some turns, of which those from bad on fail, and some cannot be tested.
func (w *trialWorld) bisect(turns, bad int, skipped map[int]bool) sandbox.Bisection {
	conversations := w.conversations[w.record().ID]
	main := conversations[sandbox.MainConversation]
	main.Turns = turns
	conversations[sandbox.MainConversation] = main
	w.exitCode = func(files wire.Files) int {
		turn, _ := strconv.Atoi(files.Checkpoint)
		switch {
		case skipped[turn]:
			return 125
		case turn >= bad:
			return 1
		}
		return 0
	}
	return *w.mustRun(trialRequests["bisect"]).Bisection
}

func TestBisectNeedsNoMoreRunsThanTheEndsAndABinarySearch(t *testing.T) {
	w := newTrialWorld(t)
	for _, turns := range []int{1, 2, 3, 33, 64} {
		for bad := 1; bad <= turns; bad++ {
			found := w.bisect(turns, bad, nil)
			require.Equal(t, bad, *found.FirstBadTurn)
			require.LessOrEqual(t, found.Runs, 2+bits.Len(uint(turns-1)))
		}
	}
	assert.Empty(t, w.made)
}

func TestBisectWithSkipsNamesExactlyTheTurnsThatCouldBeTheFirstBadOne(t *testing.T) {
	w := newTrialWorld(t)
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		turns := 1 + random.IntN(20)
		bad := 1 + random.IntN(turns)
		skipped := map[int]bool{}
		for range random.IntN(turns) {
			skipped[random.IntN(turns+1)] = true
		}
		suspects := sandbox.Range{First: bad, Last: bad}
		for suspects.First > 1 && skipped[suspects.First-1] {
			suspects.First--
		}
		for suspects.Last < turns && skipped[suspects.Last] {
			suspects.Last++
		}

		found := w.bisect(turns, bad, skipped)
		where := fmt.Sprint(turns, bad, slices.Sorted(maps.Keys(skipped)))
		if skipped[bad] || skipped[bad-1] {
			require.Nil(t, found.FirstBadTurn, where)
			require.Equal(t, suspects, *found.Suspects, where)
		} else {
			require.Equal(t, bad, *found.FirstBadTurn, where)
		}
	}
}
