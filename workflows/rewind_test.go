package workflows_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

const (
	keptName     = "main-dropped-1"
	rewoundFiles = "files-of-turn-1"
)

// rewindTrial is a sandbox with two turns, whose workspace says which checkpoint it was last overwritten with.
type rewindTrial struct {
	*harness
	request wire.Request
	before  records.Sandbox
	main    records.Conversation
	files   string
}

type rewindCase struct {
	earlier   []wire.Op
	keepFiles bool
	// adopts makes the swap an adoption, of an attempt that has one more turn.
	adopts bool
}

var rewindCases = map[string]rewindCase{
	"running":                {},
	"stopped":                {earlier: []wire.Op{wire.Stop}},
	"recycled":               {earlier: []wire.Op{wire.Recycle}},
	"keeping files":          {keepFiles: true},
	"adopting":               {adopts: true},
	"adopting when recycled": {earlier: []wire.Op{wire.Recycle}, adopts: true},
}

func (c rewindCase) arrange(t *testing.T) *rewindTrial {
	r := &rewindTrial{harness: withSandbox(t, slices.Concat([]wire.Op{wire.Turn, wire.Turn}, c.earlier)...)}
	r.request = wire.Request{Op: wire.Rewind, Conversation: sandbox.MainConversation, KeepWorkspace: c.keepFiles}
	r.before = r.record()
	r.main = r.named()[sandbox.MainConversation]
	register(r.fake, steps.PlanRewind, func(in steps.RewindInput) steps.RewindPlan {
		plan := sandbox.RewindPlan{To: 1, Dropped: sandbox.Range{First: 2, Last: 2}, KeptAs: keptName}
		return steps.RewindPlan{RewindPlan: plan, Conversation: r.named()[in.Conversation], Checkpoint: rewoundFiles}
	})
	registerAction(r.fake, steps.OverwriteWorkspace, func(in steps.OverwriteInput) {
		r.volumes[in.Record.Current.Workspace] = true
		r.files = in.ID
	})
	if c.adopts {
		r.addWinner()
	}
	return r
}

// addWinner adds an attempt that only the bucket has, and makes the request its adoption.
func (r *rewindTrial) addWinner() {
	winner := records.Sandbox{ID: "winner", Name: "web-try1"}
	winner.MadeBy.ID = "try"
	winner.MadeBy.Base = records.TryBase{SandboxID: r.before.ID, Conversation: r.main.Name, Turns: 2}
	r.sandboxes[winner.Name] = winner
	r.conversations[winner.ID] = map[string]records.Conversation{r.main.Name: {Turns: 3, Parent: r.main.ID, ForkedAt: 2}}
	r.request = wire.Request{Op: wire.Adopt, Origin: wire.Origin{From: sandbox.Ref{Sandbox: winner.Name}}}
	register(r.fake, steps.PlanAdoption, func(in steps.AdoptionInput) steps.AdoptionPlan {
		return steps.AdoptionPlan{
			Conversation: r.named()[in.Conversation],
			KeptAs:       keptName,
			Checkpoint:   rewoundFiles,
			Newest:       r.newestCheckpoint(r.before.ID).ID,
		}
	})
	registerAction(r.fake, steps.CopyAdoptedFiles, func(steps.AdoptedFilesInput) {})
}

func (r *rewindTrial) named() map[string]records.Conversation { return r.conversations[r.record().ID] }

func (r *rewindTrial) assertRewound() {
	r.t.Helper()
	main, kept := r.named()[sandbox.MainConversation], r.named()[keptName]
	turns := map[wire.Op]int{wire.Rewind: 1, wire.Adopt: 3}[r.request.Op]
	assert.Equal(r.t, []any{turns, 2, r.main.ID, main.ID}, []any{main.Turns, kept.Turns, kept.ID, kept.Parent})
	assert.NotEqual(r.t, r.main.ID, main.ID)
	assert.Equal(r.t, !r.request.KeepWorkspace, r.files == rewoundFiles)
	r.assertSettled(sandbox.Running)
}

func (r *rewindTrial) assertAsBefore() {
	r.t.Helper()
	require.Equal(r.t, []string{sandbox.MainConversation}, slices.Collect(maps.Keys(r.named())))
	main := r.named()[sandbox.MainConversation]
	main.Stamp = r.main.Stamp
	assert.Equal(r.t, r.main, main)
	assert.NotEqual(r.t, rewoundFiles, r.files)
}

// atEachStep runs a subtest for each step of each kind of rewind, and of an adoption, which is the same swap.
func atEachStep(t *testing.T, test func(r *rewindTrial, step string)) {
	t.Parallel()
	for name, c := range rewindCases {
		t.Run(name, func(t *testing.T) {
			whole := c.arrange(t)
			whole.mustRun(whole.request)
			whole.assertRewound()
			for _, step := range slices.Compact(slices.Sorted(slices.Values(whole.labels()))) {
				t.Run(step, func(t *testing.T) { test(c.arrange(t), step) })
			}
		})
	}
}

func TestRewindThatFailsLeavesFilesAndMemoryAsTheyWere(t *testing.T) {
	atEachStep(t, func(r *rewindTrial, step string) {
		r.fail(step)
		r.mustFail(r.request)
		if step == committing {
			// The commit may have landed, so only a repair can tell what to undo.
			r.mustRun(wire.Request{Op: wire.Repair, Auto: true})
		} else {
			r.assertSettled(r.before.State)
		}
		r.assertAsBefore()
	})
}

func TestRewindThatIsCancelledEndsAsBeforeUnlessItIsCommitting(t *testing.T) {
	atEachStep(t, func(r *rewindTrial, step string) {
		r.cancelDuring(step)
		r.run(r.request)
		// A quick write is let finish, and with the files kept, the commit comes straight after this one.
		if step == committing || (r.request.KeepWorkspace && step == "Moving the name") {
			r.assertRewound()
			return
		}
		r.assertAsBefore()
		r.assertSettled(r.before.State)
	})
}

func TestRewindThatIsTerminatedIsTakenBackByTheRepair(t *testing.T) {
	atEachStep(t, func(r *rewindTrial, step string) {
		r.terminateDuring(step)
		r.run(r.request)
		r.mustRun(wire.Request{Op: wire.Repair, Auto: true})
		r.assertAsBefore()
		state := r.before.State
		if state == sandbox.Recycled && r.files != "" {
			state = sandbox.Running // The files were put back in a new container, which stays.
		}
		r.assertSettled(state)
	})
}

func terminatedRewind(t *testing.T) *rewindTrial {
	r := rewindCase{}.arrange(t)
	r.terminateDuring(loading)
	r.run(r.request)
	return r
}

func TestPromptAfterATerminatedRewindGoesToTheConversationAsItWas(t *testing.T) {
	r := terminatedRewind(t)
	r.submit(0, wire.Request{ID: "prompt", Op: wire.Turn})
	r.fail(steps.ReadEntityState.Name) // so that the entity does not find the intent by itself
	r.runEntity()
	assert.Equal(t, 3, r.execution("prompt").outcome.Turn)
	assert.Equal(t, r.main.ID, r.named()[sandbox.MainConversation].ID)
}

func TestRepairThatCannotPutTheFilesBackSaysWhereTheyAre(t *testing.T) {
	r := terminatedRewind(t)
	r.fail(restoringFiles)
	r.mustRun(wire.Request{Op: wire.Repair, Auto: true})
	assert.Equal(t, sandbox.Errored, r.record().State)
	assert.Nil(t, r.record().Intent)
	assert.Contains(t, r.record().Error, "respawn restore web --checkpoint before-rewind-")
	assert.Equal(t, r.main.ID, r.named()[sandbox.MainConversation].ID)
}
