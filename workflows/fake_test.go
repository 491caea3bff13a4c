package workflows_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// fake is a bucket and a host in memory, with the activities that act on them.
type fake struct {
	// What the bucket has.
	sandboxes     map[string]records.Sandbox                 // by name
	conversations map[string]map[string]records.Conversation // by the sandbox's id, then by name
	checkpoints   map[string][]sandbox.Checkpoint            // by the sandbox's id
	receipts      map[string]records.Receipt[wire.Result]    // by the request's id
	turns         []records.Turn

	// What the host has.
	containers map[string]container
	volumes    map[string]bool               // true once the volume has been filled
	liveTurns  map[string]sandbox.StopReason // by the conversation's id; empty until the turn is told to end
	prompts    []string                      // those that reached an agent

	// What a test may set.
	checkpointEvery time.Duration
	turnTakes       time.Duration
	commandLive     bool
	sessionDamaged  bool
	backgroundJobs  []string
	lostHost        string
	maxSandboxes    int
	stopLosesSystem bool
	firstRelease    bool // what the host's worker is of
	newSystem       bool // what a guest says of itself when it has been started

	activities map[string]fakeActivity
}

type container struct {
	state  sandbox.State
	ready  bool
	closed bool
}

// fakeActivity takes its input as JSON, so it shares no memory with the workflow.
type fakeActivity func(ctx workflow.Context, input []byte) (any, error)

func newFake() *fake {
	f := &fake{
		sandboxes:     map[string]records.Sandbox{},
		conversations: map[string]map[string]records.Conversation{},
		checkpoints:   map[string][]sandbox.Checkpoint{},
		receipts:      map[string]records.Receipt[wire.Result]{},
		containers:    map[string]container{},
		volumes:       map[string]bool{},
		liveTurns:     map[string]sandbox.StopReason{},
		activities:    map[string]fakeActivity{},
	}
	f.registerRecords()
	f.registerContainers()
	f.registerWorkspaces()
	f.registerAgents()
	return f
}

func registerNamed[In, Out any](f *fake, name string, run func(workflow.Context, In) (Out, error)) {
	f.activities[name] = func(ctx workflow.Context, input []byte) (any, error) {
		var in In
		if err := json.Unmarshal(input, &in); err != nil {
			return nil, err
		}
		return run(ctx, in)
	}
}

func register[In, Out any](f *fake, declared steps.Activity[In, Out], run func(In) Out) {
	registerNamed(f, declared.Name, func(_ workflow.Context, in In) (Out, error) { return run(in), nil })
}

func registerAction[In any](f *fake, declared steps.Action[In], run func(In)) {
	registerNamed(f, declared.Name, func(_ workflow.Context, in In) (struct{}, error) {
		run(in)
		return struct{}{}, nil
	})
}

func (f *fake) registerRecords() {
	register(f, steps.RecordsOutcomes, func(struct{}) bool { return true })
	registerNamed(f, steps.Load.Name, func(_ workflow.Context, request wire.Request) (steps.LoadResult, error) {
		return f.load(request)
	})
	registerAction(f, steps.Save, f.save)
	registerAction(f, steps.Commit, f.save)
	registerAction(f, steps.Erase, func(in steps.EraseInput) {
		delete(f.sandboxes, in.Record.Name)
		delete(f.conversations, in.Record.ID)
		delete(f.checkpoints, in.Record.ID)
	})
	register(f, steps.ReadEntityState, f.readForEntity)
	register(f, steps.FindTrial, func(wire.Request) *sandbox.Queued { return nil })
	registerAction(f, steps.CheckGrants, func(records.Sandbox) {})
	register(f, steps.ReadQuota, func(steps.QuotaInput) steps.Quota {
		return steps.Quota{Max: f.maxSandboxes, Used: len(f.sandboxes)}
	})
	register(f, steps.LoadSource, func(origin steps.SourceInput) steps.ForkSource {
		record := f.sandboxes[origin.From.Sandbox]
		parent := f.conversations[record.ID][origin.From.Name()]
		return steps.ForkSource{Thread: steps.Thread{Record: record, Conversation: parent}, At: parent.Turns}
	})
	register(f, steps.WriteFork, func(in steps.ForkInput) records.Conversation {
		fork := in.Target.Conversation
		fork.Turns = in.Source.At
		return fork
	})
}

func (f *fake) load(request wire.Request) (steps.LoadResult, error) {
	loaded := steps.LoadResult{CheckpointEvery: f.checkpointEvery, RecordsOutcomes: true}
	record, exists := f.sandboxes[request.Sandbox]
	if !exists {
		return loaded, nil
	}
	if request.IsForAnothers(record.MadeBy) {
		loaded.Anothers = true
		return loaded, nil
	}
	if err := request.CheckOwner(record.Owner); err != nil {
		return loaded, wire.Final(err)
	}
	if receipt, ok := f.receipts[request.ID]; ok {
		if receipt.Digest != request.Digest() {
			return loaded, wire.Final(request.ErrReused())
		}
		loaded.Receipt = &receipt.Result
	}
	conversations := slices.Collect(maps.Values(f.conversations[record.ID]))
	record.ActiveAt = record.LastActive(conversations)
	loaded.Record = &record
	loaded.Conversation = records.FindConversation(conversations, request.Ref())
	loaded.Conversations = len(conversations)
	loaded.HostLost = f.lostHost != "" && f.lostHost == record.Current.Host
	return loaded, nil
}

// save keeps whichever version of a record has the later stamp, as the bucket does.
func (f *fake) save(w steps.Writes) {
	if w.Turn != nil {
		f.turns = append(f.turns, *w.Turn)
	}
	if c := w.Conversation; c != nil && isLater(c.Stamp, f.conversations[w.SandboxID][c.Name].Stamp) {
		if f.conversations[w.SandboxID] == nil {
			f.conversations[w.SandboxID] = map[string]records.Conversation{}
		}
		f.conversations[w.SandboxID][c.Name] = *c
		if c.Removed {
			delete(f.conversations[w.SandboxID], c.Name)
		}
	}
	if r := w.Record; r != nil && isLater(r.Stamp, f.sandboxes[r.Name].Stamp) {
		f.sandboxes[r.Name] = *r
	}
	if w.Receipt != nil {
		f.receipts[w.Request] = *w.Receipt
	}
}

func isLater(a, b records.Stamp) bool {
	return a.Epoch > b.Epoch || (a.Epoch == b.Epoch && a.Seq > b.Seq)
}

func (f *fake) readForEntity(name string) steps.EntityState {
	record, exists := f.sandboxes[name]
	if !exists {
		return steps.EntityState{TimerState: steps.TimerState{State: sandbox.Removed}}
	}
	conversations := f.conversations[record.ID]
	state := steps.EntityState{Owner: record.Owner, MadeBy: record.MadeBy, Intent: record.Intent != nil}
	state.TimerState = steps.TimerState{
		State:           record.State,
		ActiveAt:        record.LastActive(slices.Collect(maps.Values(conversations))),
		Idle:            record.Settings.Spec.Idle,
		CheckpointEvery: f.checkpointEvery,
	}
	for _, name := range slices.Sorted(maps.Keys(conversations)) {
		if conversations[name].Sent != nil {
			state.Sent = append(state.Sent, name)
		}
	}
	return state
}

func (f *fake) registerContainers() {
	register(f, steps.PickHost, func(string) string {
		if f.lostHost == "a" {
			return "b"
		}
		return "a"
	})
	register(f, steps.CheckHost, func(host string) steps.HostLiveness {
		return steps.HostLiveness{Lost: host == f.lostHost}
	})
	register(f, steps.Inspect, func(p records.Placement) records.Observation {
		c := f.containers[p.Container]
		found := records.Observation{Container: c.state, Ready: c.ready && c.state == sandbox.Running, Closed: c.closed}
		found.StopLosesSystem = f.stopLosesSystem
		_, found.Workspace = f.volumes[p.Workspace]
		_, found.StateVolume = f.volumes[p.StateVolume]
		return found
	})
	register(f, steps.Prepare, func(r steps.PrepareInput) steps.PrepareResult {
		return steps.PrepareResult{
			Image:         "id-of-" + r.Settings.Spec.Image,
			System:        r.Current.System,
			Install:       r.Install,
			BehindGateway: r.Settings.Spec.Egress != nil && !f.firstRelease,
		}
	})
	registerAction(f, steps.CheckEgress, func(records.Sandbox) {})
	registerAction(f, steps.ApplyEgress, func(records.Sandbox) {})
	register(f, steps.CreateContainer, func(r records.Sandbox) string {
		f.containers[r.Current.Container] = container{state: sandbox.Stopped}
		for _, volume := range r.Current.Volumes() {
			if !f.volumes[volume] {
				f.volumes[volume] = false
			}
		}
		return "id-of-" + r.Current.Container
	})
	register(f, steps.StartContainer, func(in steps.StartStopInput) guestapi.Status {
		f.change(in.Record.Current, func(c *container) { *c = container{state: sandbox.Running} })
		return guestapi.Status{WorkspaceIntact: f.volumes[in.Record.Current.Workspace], NewSystem: f.newSystem}
	})
	registerAction(f, steps.StopContainer, func(in steps.StartStopInput) {
		f.change(in.Record.Current, func(c *container) { *c = container{state: sandbox.Stopped} })
	})
	registerAction(f, steps.PauseContainer, func(r records.Sandbox) {
		f.change(r.Current, func(c *container) { c.state = sandbox.Paused })
	})
	register(f, steps.ThawContainer, func(p records.Placement) guestapi.Status {
		f.change(p, func(c *container) { *c = container{state: sandbox.Running, ready: c.ready} })
		return guestapi.Status{Ready: f.containers[p.Container].ready}
	})
	register(f, steps.CloseIfIdle, func(in steps.IdleInput) guestapi.Status {
		if f.commandLive {
			return guestapi.Status{}
		}
		f.change(in.Placement, func(c *container) { c.closed = true })
		return guestapi.Status{Closed: true, IdleFor: 1000 * time.Hour}
	})
	register(f, steps.Quiesce, func(r records.Sandbox) guestapi.Quiesced {
		f.change(r.Current, func(c *container) { c.ready = false })
		for id := range f.liveTurns {
			f.liveTurns[id] = sandbox.Interrupted
		}
		return guestapi.Quiesced{Jobs: f.backgroundJobs}
	})
	registerAction(f, steps.RemoveResources, func(p records.Placement) { f.removeFromHost(p.Has) })
	registerAction(f, steps.RemoveStrays, func(in steps.StraysInput) {
		for _, r := range f.sandboxes {
			if r.ID == in.SandboxID {
				f.removeFromHost(func(name string) bool {
					return strings.HasPrefix(name, "respawn-"+r.Name+"-") && !in.Kept.Has(name)
				})
			}
		}
	})
}

func (f *fake) change(p records.Placement, edit func(*container)) {
	if c, exists := f.containers[p.Container]; exists {
		edit(&c)
		f.containers[p.Container] = c
	}
}

func (f *fake) removeFromHost(matches func(name string) bool) {
	maps.DeleteFunc(f.containers, func(name string, _ container) bool { return matches(name) })
	maps.DeleteFunc(f.volumes, func(name string, _ bool) bool { return matches(name) })
}

func (f *fake) registerWorkspaces() {
	register(f, steps.Clone, func(r steps.CloneInput) steps.CloneResult {
		f.volumes[r.Current.Workspace] = true
		return steps.CloneResult{}
	})
	registerAction(f, steps.OverwriteWorkspace, func(in steps.OverwriteInput) {
		f.volumes[in.Record.Current.Workspace] = true
	})
	register(f, steps.RestoreWorkspace, func(r records.Sandbox) steps.RestoreResult {
		newest := f.newestCheckpoint(r.ID)
		f.volumes[r.Current.Workspace] = newest.ID != ""
		return steps.RestoreResult{From: newest}
	})
	registerAction(f, steps.CopyWorkspace, func(in steps.ForkInput) {
		f.checkpoints[in.Target.Record.ID] = []sandbox.Checkpoint{f.newestCheckpoint(in.Source.Record.ID)}
	})
	register(f, steps.RunSetup, func(in steps.SetupInput) steps.SetupResult {
		f.change(in.Record.Current, func(c *container) { c.ready = true })
		return steps.SetupResult{}
	})
	register(f, steps.TakeCheckpoint, func(in steps.CheckpointInput) sandbox.Checkpoint {
		return f.takeCheckpoint(in.Record.ID, in.Cause)
	})
	register(f, steps.WriteSync, func(steps.SyncInput) steps.SyncResult { return steps.SyncResult{Files: "a, b"} })
	registerAction(f, steps.RecordSync, func(steps.SyncInput) {})
	register(f, steps.VerifyCheckpoint, func(in steps.ItemInput) steps.VerifyResult {
		newest := f.newestCheckpoint(in.Record.ID)
		return steps.VerifyResult{Checkpoint: sandbox.Checkpoint{ID: in.ID}, Newest: newest.ID}
	})
}

// takeCheckpoint names a checkpoint for its cause and its number, as in "restore-2".
func (f *fake) takeCheckpoint(sandboxID string, cause sandbox.Cause) sandbox.Checkpoint {
	taken := sandbox.Checkpoint{ID: fmt.Sprintf("%s-%d", cause, len(f.checkpoints[sandboxID])+1), Cause: cause}
	f.checkpoints[sandboxID] = append(f.checkpoints[sandboxID], taken)
	return taken
}

func (f *fake) newestCheckpoint(sandboxID string) sandbox.Checkpoint {
	all := f.checkpoints[sandboxID]
	if len(all) == 0 {
		return sandbox.Checkpoint{}
	}
	return all[len(all)-1]
}

func (f *fake) registerAgents() {
	register(f, steps.RestoreSession, func(records.Sandbox) steps.SessionRestore {
		if f.sessionDamaged {
			return steps.SessionRestore{Tried: true, Obstacle: "the session blob is damaged"}
		}
		return steps.SessionRestore{Tried: true}
	})
	register(f, steps.LoadSession, func(in steps.LoadSessionInput) records.LoadedAgent {
		if in.Seeding.Obstacle != "" {
			return records.LoadedAgent{Memory: sandbox.Bootstrap, Reason: in.Seeding.Obstacle}
		}
		return records.LoadedAgent{Memory: sandbox.Native}
	})
	registerAction(f, steps.ForgetSession, func(steps.ItemInput) {})
	register(f, steps.AttachAgent, func(steps.AttachInput) steps.AttachResult {
		var attached steps.AttachResult
		attached.Memory = sandbox.Native
		return attached
	})
	registerNamed(f, steps.SendPrompt.Name, f.sendPrompt)
	registerAction(f, steps.EndTurn, func(in steps.EndTurnInput) {
		if _, live := f.liveTurns[in.Conversation.ID]; live {
			f.liveTurns[in.Conversation.ID] = in.Reason
		}
	})
	registerAction(f, steps.ProbeGuest, func(records.Sandbox) {})
	register(f, steps.CheckpointTurn, func(in steps.TurnCheckpointInput) steps.TurnCheckpoint {
		return steps.TurnCheckpoint{Checkpoint: f.takeCheckpoint(in.Record.ID, sandbox.CauseTurn).ID}
	})
	register(f, steps.SteerTurn, func(in steps.SteerInput) int { return in.Conversation.Turns + 1 })
}

// sendPrompt lasts for turnTakes of the workflow's time, unless the turn is ended sooner.
func (f *fake) sendPrompt(ctx workflow.Context, in steps.SendInput) (steps.TurnEnd, error) {
	if in.Agent == nil || in.HostLost {
		return steps.TurnEnd{StopReason: sandbox.Interrupted}, nil
	}
	f.prompts = append(f.prompts, in.Conversation.Sent.Request)
	id := in.Conversation.ID
	f.liveTurns[id] = ""
	defer delete(f.liveTurns, id)
	// One workflow cannot wait on a condition that another changes, so this polls.
	for end := workflow.Now(ctx).Add(f.turnTakes); workflow.Now(ctx).Before(end); {
		if err := workflow.Sleep(ctx, 5*time.Second); err != nil {
			return steps.TurnEnd{}, err
		}
		if reason := f.liveTurns[id]; reason != "" {
			return steps.TurnEnd{StopReason: reason}, nil
		}
	}
	return steps.TurnEnd{StopReason: sandbox.EndTurn}, nil
}
