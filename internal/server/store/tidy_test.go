package store_test

import (
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// later is after all that a test writes, by any server's clock.
func later() time.Time { return time.Now().Add(time.Hour) }

// addTurn stores the next turn of a conversation, with a session layer of its own.
func (f fixture) addTurn(box store.Box, c *records.Conversation, prompt string) {
	transcript, err := box.SaveEvents(f.t.Context(), []sandbox.Event{{Kind: sandbox.EventPrompt, Text: prompt}})
	require.NoError(f.t, err)
	c.Turns++
	c.Stamp.Seq++
	c.Session.Layers = f.layer(box, store.Sessions, prompt)
	turn := records.Turn{Turn: sandbox.Turn{Turn: c.Turns}, Transcript: transcript, Session: c.Session}
	require.NoError(f.t, box.SaveTurn(f.t.Context(), *c, turn))
	require.NoError(f.t, box.SaveConversation(f.t.Context(), *c))
}

func (f fixture) addFile(record records.Sandbox, content string) string {
	sum, err := f.Upload(f.t.Context(), record.Name, strings.NewReader(content))
	require.NoError(f.t, err)
	require.NoError(f.t, f.Box(record.ID).CopyUpload(f.t.Context(), record.Name, sum))
	return sum
}

// populate makes a sandbox with an object of every kind, and none that it does not need.
func (f fixture) populate(name string) (records.Sandbox, store.Box) {
	ctx := f.t.Context()
	record, box := f.create(name)
	record.SetupRuns = []string{"run"}
	record.Settings.Setup = f.addFile(record, "running")
	record.Pending = &records.Settings{}
	record.Pending.Setup = f.addFile(record, "pending")
	require.NoError(f.t, box.SaveSetupLog(ctx, "run", strings.NewReader("output")))
	require.NoError(f.t, box.SaveServerLog(ctx, "run", strings.NewReader("later output")))
	require.NoError(f.t, store.SaveReceipt(ctx, box, "request", records.Receipt[string]{}))

	c := records.Conversation{ID: "main", Name: "main"}
	c.Sent = &records.SentTurn{Before: f.layer(box, store.Workspace, "before-live-turn")}
	f.addTurn(box, &c, "first")
	f.addTurn(box, &c, "second")
	c.Stamp.Seq++
	c.Session.Layers = f.layer(box, store.Sessions, "made-up-since")
	require.NoError(f.t, box.SaveConversation(ctx, c))

	layers := slices.Concat(f.layer(box, store.Workspace, "shared"), f.layer(box, store.Workspace, "own"))
	saved := checkpointAt(time.Now(), sandbox.CauseTurn, layers)
	saved.Before = f.layer(box, store.Workspace, "before")
	require.NoError(f.t, box.SaveCheckpoint(ctx, saved))
	return record, box
}

func eraseLeavesNothing(t *testing.T, f fixture) {
	f.populate("web-2")
	want := f.keys("")
	record, _ := f.populate("web")
	for range 2 {
		require.NoError(t, f.Erase(t.Context(), record, later()))
		require.Equal(t, want, f.keys(""))
	}
	_, err := f.FindSandbox(t.Context(), "web")
	require.Equal(t, sandbox.CodeNotFound, sandbox.CodeOf(err))
}

func tidyKeepsWhatIsNeeded(t *testing.T, f fixture) {
	const root = "sandboxes/id-web/"
	ctx := t.Context()
	record, box := f.populate("web")
	needed := append(f.keys(root), root+"tidied.json")

	layers := slices.Concat(f.layer(box, store.Workspace, "shared"), f.layer(box, store.Workspace, "thinned"))
	expired := checkpointAt(time.Now().AddDate(0, 0, -8), sandbox.CausePeriodic, layers)
	require.NoError(t, box.SaveCheckpoint(ctx, expired))
	require.NoError(t, box.SaveSetupLog(ctx, "forgotten", strings.NewReader("output")))
	require.NoError(t, box.SaveTurn(ctx, records.Conversation{ID: "removed"}, records.Turn{}))
	f.layer(box, store.Sessions, "abandoned")
	f.addFile(record, "replaced")
	all := append(f.keys(root), root+"tidied.json")

	for range 2 {
		require.NoError(t, box.Tidy(ctx, record, store.TidyOptions{SpareSince: time.Now().Add(-time.Hour)}))
	}
	require.ElementsMatch(t, all, f.keys(root), "what was just written is spared")
	for range 2 {
		require.NoError(t, box.Tidy(ctx, record, store.TidyOptions{SpareSince: later(), Grace: time.Hour}))
	}
	require.Contains(t, f.keys(root), root+"sessions/abandoned", "what was found unneeded just now is spared")
	again, err := box.NeedsTidying(ctx, time.Time{}, 0)
	require.NoError(t, err)
	require.True(t, again)
	require.NoError(t, box.Tidy(ctx, record, store.TidyOptions{SpareSince: later()}))
	require.ElementsMatch(t, needed, f.keys(root))
}

func tidyKeepsSharedTurns(t *testing.T, f fixture) {
	ctx := t.Context()
	record, box := f.create("web")
	parent := records.Conversation{ID: "parent", Name: "parent"}
	f.addTurn(box, &parent, "shared")
	f.addTurn(box, &parent, "after-the-fork")
	fork, err := box.Branch(ctx, records.Conversation{ID: "fork", Name: "fork"}, parent, 1)
	require.NoError(t, err)
	f.addTurn(box, &fork, "own")
	parent.Stamp.Seq++
	parent.Removed = true
	require.NoError(t, box.SaveConversation(ctx, parent))

	for range 2 {
		require.NoError(t, box.Tidy(ctx, record, store.TidyOptions{SpareSince: later()}))
	}
	turns, err := box.WholeTurns(ctx, fork, 1, 2)
	require.NoError(t, err)
	require.Equal(t, []string{"shared", "own"}, []string{turns[0].Prompt, turns[1].Prompt})
	const sessions = "sandboxes/id-web/sessions/"
	require.Equal(t, []string{sessions + "own", sessions + "shared"}, f.keys(sessions))
}

func basesOutliveTheirCheckpoints(t *testing.T, f fixture) {
	ctx := t.Context()
	record, box := f.create("web")
	layer := func(id string) checkpoint.Snapshot { return f.layer(box, store.Workspace, id) }
	layersIn := func(folder string) (ids []string) {
		for _, key := range f.keys(folder + "/workspace/") {
			ids = append(ids, path.Base(key))
		}
		return ids
	}

	start := layer("start")
	turn := func(age time.Duration, id string, lineage records.Lineage) records.Checkpoint {
		c := checkpointAt(time.Now().Add(-age), sandbox.CauseTurn, layer(id))
		c.Lineage = lineage
		require.NoError(t, box.SaveCheckpoint(ctx, c))
		return c
	}
	firstLine := records.Lineage{Start: start, Line: "first"}
	applied := turn(4*time.Minute, "applied", firstLine)
	restored := turn(3*time.Minute, "branching", firstLine)
	abandoned := turn(2*time.Minute, "abandoned", firstLine)
	newest := turn(time.Minute, "newest", restored.Branch("second"))

	syncedBase := records.Base{Layers: layer("under-synced"), Synced: layer("synced")[0]}
	require.NoError(t, box.SaveWorkingTree(ctx, records.WorkingTree{ID: "one"}.WithApplied(applied)))
	require.NoError(t, box.SaveWorkingTree(ctx, records.WorkingTree{ID: "two"}.WithBase(newest, syncedBase)))
	filling := records.Filling{After: abandoned.ID, Layers: layer("filling")}
	filling.Lineage.Start = layer("filling-start")
	require.NoError(t, box.SaveFilling(ctx, record, filling))

	for range 2 {
		require.NoError(t, box.Tidy(ctx, record, store.TidyOptions{Keep: 1, SpareSince: later()}))
	}
	needed := []string{"start", "applied", "under-synced", "synced", "newest"}
	require.ElementsMatch(t, append(needed, "branching", "filling", "filling-start"), layersIn("sandboxes/id-web"))
	keptFilling, err := box.Filling(ctx, record)
	require.NoError(t, err)
	require.Equal(t, filling, keptFilling)

	forkRecord, fork := f.create("fork")
	require.NoError(t, fork.CopyCheckpoint(ctx, box, newest))
	for range 2 {
		require.NoError(t, fork.Tidy(ctx, forkRecord, store.TidyOptions{Keep: 1, SpareSince: later()}))
	}
	require.ElementsMatch(t, needed, layersIn("sandboxes/id-fork"))
	copied, err := fork.Checkpoint(ctx, newest.ID)
	require.NoError(t, err)
	for id, want := range map[string]records.Base{"one": {Layers: applied.Layers}, "two": syncedBase} {
		tree, err := fork.WorkingTree(ctx, id)
		require.NoError(t, err)
		require.Equal(t, want, tree.BaseFor(copied), id)
	}
}

func sweepRemovesOnlyOrphans(t *testing.T, f fixture) {
	f.populate("web")
	needed := f.keys("")
	f.layer(f.Box("removed"), store.Workspace, "late")
	require.NoError(t, f.SaveSandbox(t.Context(), records.Sandbox{ID: "never-named"}))
	require.NoError(t, f.Claim(t.Context(), records.Sandbox{ID: "no-record", Name: "ghost"}))
	all := f.keys("")

	for _, grace := range []time.Duration{-time.Hour, time.Hour} { // a first look, and one that is too soon
		require.NoError(t, f.SweepOrphans(t.Context(), grace))
		require.Subset(t, f.keys(""), all)
	}
	require.NoError(t, f.SweepOrphans(t.Context(), -time.Hour))
	require.Equal(t, needed, f.keys(""))
}

func TestThinKeepsTurnsAndFewerPeriodicCheckpointsAsTheyAge(t *testing.T) {
	const minute, hour, day = time.Minute, time.Hour, 24 * time.Hour
	now := time.Date(2030, 1, 20, 12, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		cause      sandbox.Cause
		keep       int
		ages, kept []time.Duration
	}{
		"every turn": {
			cause: sandbox.CauseTurn,
			ages:  []time.Duration{90 * day, 9 * day, hour},
			kept:  []time.Duration{90 * day, 9 * day, hour},
		},
		"as many as asked for": {
			cause: sandbox.CauseTurn,
			keep:  2,
			ages:  []time.Duration{90 * day, 9 * day, hour},
			kept:  []time.Duration{9 * day, hour},
		},
		"all of the last hour": {
			cause: sandbox.CausePeriodic,
			ages:  []time.Duration{50 * minute, 40 * minute, 0},
			kept:  []time.Duration{50 * minute, 40 * minute, 0},
		},
		"then one an hour": {
			cause: sandbox.CausePeriodic,
			ages:  []time.Duration{130 * minute, 80 * minute, 70 * minute},
			kept:  []time.Duration{130 * minute, 70 * minute},
		},
		"then one a day": {
			cause: sandbox.CausePeriodic,
			ages:  []time.Duration{8 * day, 3 * day, 50 * hour, 48 * hour},
			kept:  []time.Duration{3 * day, 48 * hour},
		},
		"the newest, always": {
			cause: sandbox.CausePeriodic,
			ages:  []time.Duration{90 * day, 80 * day},
			kept:  []time.Duration{80 * day},
		},
	} {
		aged := func(ages []time.Duration) (all []records.Checkpoint) {
			for _, age := range ages {
				all = append(all, checkpointAt(now.Add(-age), c.cause, nil))
			}
			return all
		}
		require.Equal(t, aged(c.kept), store.Thin(aged(c.ages), c.keep, now), name)
	}
}
