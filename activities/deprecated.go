package activities

import (
	"context"

	"github.com/respawn/respawn/internal/server/steps"
)

// This file keeps the names that earlier releases exported.

// Glance is the earlier name of [Activities.ReadEntityState].
//
// Deprecated: Use [Activities.ReadEntityState].
func (a *Activities) Glance(ctx context.Context, name string) (steps.EntityState, error) {
	return a.ReadEntityState(ctx, name)
}

// ListTenants is the earlier name of [Activities.ListHostedSandboxes].
//
// Deprecated: Use [Activities.ListHostedSandboxes].
func (a *Activities) ListTenants(ctx context.Context, host string) ([]steps.HostedSandbox, error) {
	return a.ListHostedSandboxes(ctx, host)
}

// Prepared is the result of [Activities.Prepare].
//
// Deprecated: It has moved to [steps.PrepareResult], which is internal. Programs use starter and worker.
type Prepared = steps.PrepareResult

// PlaceInput is the input of [Activities.StartContainer].
//
// Deprecated: It has moved to [steps.StartStopInput], which is internal. Programs use starter and worker.
type PlaceInput = steps.StartStopInput

// IdleInput is the input of [Activities.CloseIfIdle].
//
// Deprecated: It has moved to [steps.IdleInput], which is internal. Programs use starter and worker.
type IdleInput = steps.IdleInput

// StraysInput is the input of [Activities.RemoveStrays].
//
// Deprecated: It has moved to [steps.StraysInput], which is internal. Programs use starter and worker.
type StraysInput = steps.StraysInput

// SnapshotInput is the input of [Activities.SnapshotSystem].
//
// Deprecated: It has moved to [steps.SnapshotInput], which is internal. Programs use starter and worker.
type SnapshotInput = steps.SnapshotInput

// Source is the result of [Activities.LoadSource].
//
// Deprecated: It has moved to [steps.ForkSource], which is internal. Programs use starter and worker.
type Source = steps.ForkSource

// ForkInput is the input of [Activities.WriteFork].
//
// Deprecated: It has moved to [steps.ForkInput], which is internal. Programs use starter and worker.
type ForkInput = steps.ForkInput

// SummaryInput is the input of [Activities.WriteSummary].
//
// Deprecated: It has moved to [steps.SummaryInput], which is internal. Programs use starter and worker.
type SummaryInput = steps.SummaryInput

// Tenant is an item in the result of [Activities.ListHostedSandboxes].
//
// Deprecated: It has moved to [steps.HostedSandbox], which is internal. Programs use starter and worker.
type Tenant = steps.HostedSandbox

// Loaded is the result of [Activities.Load].
//
// Deprecated: It has moved to [steps.LoadResult], which is internal. Programs use starter and worker.
type Loaded = steps.LoadResult

// Writes is the input of [Activities.Save].
//
// Deprecated: It has moved to [steps.Writes], which is internal. Programs use starter and worker.
type Writes = steps.Writes

// AdoptInput is the input of [Activities.AdoptFiles].
//
// Deprecated: It has moved to [steps.AdoptInput], which is internal. Programs use starter and worker.
type AdoptInput = steps.AdoptInput

// EraseInput is the input of [Activities.Erase].
//
// Deprecated: It has moved to [steps.EraseInput], which is internal. Programs use starter and worker.
type EraseInput = steps.EraseInput

// Watch is a part of the result of [Activities.ReadEntityState].
//
// Deprecated: It has moved to [steps.TimerState], which is internal. Programs use starter and worker.
type Watch = steps.TimerState

// Glanced is the result of [Activities.ReadEntityState].
//
// Deprecated: It has moved to [steps.EntityState], which is internal. Programs use starter and worker.
type Glanced = steps.EntityState

// LoadInput is the input of [Activities.LoadSession].
//
// Deprecated: It has moved to [steps.LoadSessionInput], which is internal. Programs use starter and worker.
type LoadInput = steps.LoadSessionInput

// Chores is the result of [Activities.SweepBucket].
//
// Deprecated: It has moved to [steps.SweepResult], which is internal. Programs use starter and worker.
type Chores = steps.SweepResult

// TidyInput is the input of [Activities.TidyBucket].
//
// Deprecated: It has moved to [steps.TidyInput], which is internal. Programs use starter and worker.
type TidyInput = steps.TidyInput

// Thread is the input of [Activities.FindOwnTurn].
//
// Deprecated: It has moved to [steps.Thread], which is internal. Programs use starter and worker.
type Thread = steps.Thread

// AttachInput is the input of [Activities.AttachAgent].
//
// Deprecated: It has moved to [steps.AttachInput], which is internal. Programs use starter and worker.
type AttachInput = steps.AttachInput

// Ready is the result of [Activities.AttachAgent].
//
// Deprecated: It has moved to [steps.AttachResult], which is internal. Programs use starter and worker.
type Ready = steps.AttachResult

// SendInput is the input of [Activities.SendPrompt].
//
// Deprecated: It has moved to [steps.SendInput], which is internal. Programs use starter and worker.
type SendInput = steps.SendInput

// EndInput is the input of [Activities.EndTurn].
//
// Deprecated: It has moved to [steps.EndTurnInput], which is internal. Programs use starter and worker.
type EndInput = steps.EndTurnInput

// TurnCheckpointInput is the input of [Activities.CheckpointTurn].
//
// Deprecated: It has moved to [steps.TurnCheckpointInput], which is internal. Programs use starter and worker.
type TurnCheckpointInput = steps.TurnCheckpointInput

// SteerInput is the input of [Activities.SteerTurn].
//
// Deprecated: It has moved to [steps.SteerInput], which is internal. Programs use starter and worker.
type SteerInput = steps.SteerInput

// NamedInput is the input of [Activities.RunSetup].
//
// Deprecated: It has moved to [steps.ItemInput], which is internal. Programs use starter and worker.
type NamedInput = steps.ItemInput

// CheckpointInput is the input of [Activities.TakeCheckpoint].
//
// Deprecated: It has moved to [steps.CheckpointInput], which is internal. Programs use starter and worker.
type CheckpointInput = steps.CheckpointInput

// Verified is the result of [Activities.VerifyCheckpoint].
//
// Deprecated: It has moved to [steps.VerifyResult], which is internal. Programs use starter and worker.
type Verified = steps.VerifyResult
