package workflows

import (
	"fmt"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Bisect finds the first turn after which a command fails. Each run has a new sandbox, so none sees what an earlier
// one left behind. The conversation's own sandbox is only read, in the bucket.
func Bisect(ctx workflow.Context, in wire.Input) (Outcome, error) {
	return runTrial(ctx, in, sandbox.TrialBisect, func(base *trial) error {
		b := &bisecting{trial: base}
		return inOrder(
			b.load, b.needConversation, b.checkQuota(1),
			b.plan,
			b.probeUntilDone,
			b.report,
			b.finish,
		)
	})
}

// bisecting is the trial of a [Bisect].
type bisecting struct {
	*trial
	// turns goes from the one that should be good to the one that should be bad.
	turns   sandbox.Range
	planned steps.BisectPlan
	search  search
	box     trialSandbox
	found   sandbox.Bisection
	// setupIsAtFault says that setup fails after the last of those turns, so that it is what the search is for.
	setupIsAtFault bool
}

func (b *bisecting) plan() error {
	last := b.loaded.Conversation.Turns
	b.turns = sandbox.Range{First: b.in.Trial.Good, Last: last}
	if bad := b.in.Trial.Bad; bad != nil {
		b.turns.Last = *bad
	}
	if b.turns.Last > last {
		return sandbox.CodeNotFound.Errorf("%s has no turn %d; it has %d", b.in.Ref(), b.turns.Last, last)
	}
	if b.turns.First >= last {
		return sandbox.CodeNotFound.Errorf("%s has no turn to search that is later than %d; it has %d",
			b.in.Ref(), b.turns.First, last)
	}
	in := steps.BisectInput{Thread: b.thread(), Good: b.turns.First, Bad: b.turns.Last}
	planned, err := get(b.anywhere("Listing the checkpoints"), steps.PlanBisect, in)
	if err != nil {
		return err
	}
	if len(planned.States) == 0 {
		return sandbox.CodeNotFound.Errorf("%s, so there is nothing to search", describeNotKept(planned.NotKept))
	}
	b.planned = planned
	b.search = newSearch(len(planned.States))
	b.box = trialSandbox{runner: b.runner, trial: b.trial, name: b.nextName()}
	return nil
}

func (b *bisecting) probeUntilDone() error {
	for len(b.found.Probes) < sandbox.MaxBisectRuns {
		index, isNeeded := b.search.next()
		if !isNeeded {
			break
		}
		probe, err := b.probe(b.planned.States[index])
		if err != nil {
			return err
		}
		b.found.Probes = append(b.found.Probes, probe)
		b.search.record(index, probe.Verdict)
		if err := b.box.remove(); err != nil {
			return err
		}
	}
	return nil
}

// probe runs setup and then the command on one state of the files.
func (b *bisecting) probe(state steps.FilesState) (sandbox.Probe, error) {
	probe := sandbox.Probe{Turn: state.Turns.First}
	when := describeMoment(probe.Turn)
	// With no turns and the scripted agent, the fork needs no model and no login.
	origin := wire.Origin{
		FromID: b.loaded.Conversation.ID,
		At:     new(0),
		Files:  state.Files,
		Agent:  sandbox.Agent{Name: sandbox.Scripted},
	}
	_, err := b.box.fork(func() string { return "Setting up the files " + when }, origin)
	if failedInSetup(err) {
		probe.Verdict = b.judgeFailedSetup(err)
		return probe, nil
	}
	if err != nil {
		return probe, err
	}

	result, err := b.box.check("Running the command " + when)
	if err != nil {
		return probe, err
	}
	probe.ExitCode = &result.ExitCode
	switch {
	case result.ExitCode == 0:
		probe.Verdict = sandbox.Good
	case result.ExitCode == exitCodeToSkip:
		probe.Verdict = sandbox.Skipped
	case result.ExitCode > 0 && result.ExitCode < lowestExitCodeToAbort:
		probe.Verdict = sandbox.Bad
		b.found.CheckOutput = result.Output
	default:
		return probe, sandbox.CodeFailed.Errorf("the command exited %d %s, and a code of %d or more ends a bisect\n%s",
			result.ExitCode, when, lowestExitCodeToAbort, result.Output)
	}
	return probe, nil
}

// These exit codes mean what they do to git bisect run.
const (
	exitCodeToSkip        = 125
	lowestExitCodeToAbort = 128
)

func failedInSetup(err error) bool {
	if sandbox.CodeOf(err) != sandbox.CodeFailed {
		return false
	}
	step := sandbox.AsError(err).Step
	return step == api.StepRunningSetup || step == api.StepRunningInstall
}

// judgeFailedSetup skips a state that cannot be set up, unless the last cannot be either. That is probed first.
func (b *bisecting) judgeFailedSetup(failure error) sandbox.Verdict {
	if len(b.found.Probes) == 0 {
		b.setupIsAtFault = true
		b.tellUser(fmt.Sprintf("setup fails after turn %d, so a turn after which it fails counts as bad", b.turns.Last))
	}
	if !b.setupIsAtFault {
		return sandbox.Skipped
	}
	b.found.CheckOutput = failure.Error()
	return sandbox.Bad
}

// report names the first bad turn, or says why none can be named.
func (b *bisecting) report() error {
	b.found.Runs = len(b.found.Probes)
	b.outcome.Bisection = &b.found
	b.outcome.ConversationID = b.loaded.Conversation.ID
	if err := b.conclude(); err != nil {
		b.outcome.Failure = sandbox.Public(err)
	}
	return nil
}

func (b *bisecting) conclude() error {
	states := b.planned.States
	// The first bad turn is among the suspects, if the ends are as they should be.
	suspects := sandbox.Range{First: b.turns.First + 1, Last: b.turns.Last}
	if b.search.hasGood() {
		suspects.First = states[b.search.good].Turns.Last + 1
	}
	if b.search.hasBad() {
		suspects.Last = states[b.search.bad].Turns.First
	}
	switch {
	case suspects.First > b.turns.Last:
		return sandbox.CodeFailed.Errorf("the command passes %s, so no turn is bad", describeMoment(b.turns.Last))
	case suspects.Last == b.turns.First:
		return sandbox.CodeFailed.Errorf(
			"the command fails already %s; --good names a turn after which it passed", describeMoment(b.turns.First))
	case !b.search.hasGood() || !b.search.hasBad() || suspects.First < suspects.Last:
		b.found.Suspects = &suspects
		return b.errUndecided(suspects)
	}

	b.found.FirstBadTurn = &suspects.First
	if states[b.search.bad].AfterEdits {
		b.tellUser(fmt.Sprintf("files had also changed before turn %d began, as by exec, sync or another conversation, "+
			"and a rewind keeps those changes", suspects.First))
	}
	return nil
}

// errUndecided says what is known of the first bad turn, and why no more is.
func (b *bisecting) errUndecided(suspects sandbox.Range) error {
	known := "the first bad turn is one of " + describeTurns(suspects)
	switch {
	case !b.search.hasGood() && !b.search.hasBad():
		known = "the command has neither passed nor failed"
	case !b.search.hasBad():
		known = "the command has not failed, and could not be tried after " + describeTurns(suspects)
	case !b.search.hasGood():
		known = "the command fails " + describeMoment(suspects.Last) + ", and has not passed before that"
	}

	var reasons []string
	needed := sandbox.Range{First: suspects.First - 1, Last: suspects.Last}
	if lacking := overlapping(b.planned.NotKept, needed); lacking != nil {
		reasons = append(reasons, describeNotKept(lacking))
	}
	if b.search.hasSkippedInRange() {
		reasons = append(reasons, "some turns were skipped, as the command exited 125 or setup failed")
	}
	if b.found.Runs == sandbox.MaxBisectRuns {
		reasons = append(reasons, fmt.Sprintf("a bisect ends after %d runs", sandbox.MaxBisectRuns))
	}
	return sandbox.CodeFailed.Errorf("%s: %s", known, strings.Join(reasons, "; "))
}

func overlapping(ranges []sandbox.Range, other sandbox.Range) []sandbox.Range {
	var found []sandbox.Range
	for _, r := range ranges {
		if r.First <= other.Last && other.First <= r.Last {
			found = append(found, r)
		}
	}
	return found
}

func describeNotKept(turns []sandbox.Range) string {
	var names []string
	for _, r := range turns {
		// Turn 0 is the start of turn 1, whose checkpoint has both.
		names = append(names, describeTurns(sandbox.Range{First: max(r.First, 1), Last: max(r.Last, 1)}))
	}
	return fmt.Sprintf("the checkpoints of %.200s were thinned, or were never in this sandbox", strings.Join(names, ", "))
}

// describeMoment takes the number of the turns that have been.
func describeMoment(turn int) string {
	if turn == 0 {
		return "before turn 1"
	}
	return fmt.Sprintf("after turn %d", turn)
}
