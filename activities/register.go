package activities

import (
	"context"

	"go.temporal.io/sdk/activity"

	"github.com/respawn/respawn/internal/server/steps"
)

// Registry is the part of a Temporal worker that takes activities.
type Registry interface {
	RegisterActivityWithOptions(implementation any, options activity.RegisterOptions)
}

// Register adds every activity to a worker, under the name by which workflows know it.
func Register(registry Registry, a *Activities) {
	register(registry, steps.Inspect, a.Inspect)
	register(registry, steps.Prepare, a.Prepare)
	register(registry, steps.CreateContainer, a.CreateContainer)
	register(registry, steps.StartContainer, a.StartContainer)
	registerAction(registry, steps.StopContainer, a.StopContainer)
	registerAction(registry, steps.PauseContainer, a.PauseContainer)
	register(registry, steps.ThawContainer, a.ThawContainer)
	register(registry, steps.CloseIfIdle, a.CloseIfIdle)
	register(registry, steps.Quiesce, a.Quiesce)
	registerAction(registry, steps.CheckEgress, a.CheckEgress)
	registerAction(registry, steps.ApplyEgress, a.ApplyEgress)
	registerAction(registry, steps.RemoveResources, a.RemoveResources)
	registerAction(registry, steps.RemoveStrays, a.RemoveStrays)
	registerAction(registry, steps.SnapshotSystem, a.SnapshotSystem)

	register(registry, steps.FindInstall, a.FindInstall)
	register(registry, steps.AwaitInstall, a.AwaitInstall)
	registerAction(registry, steps.BuildInstall, a.BuildInstall)
	register(registry, steps.StoreInstall, a.StoreInstall)
	registerAction(registry, steps.InstallInPlace, a.InstallInPlace)

	register(registry, steps.LoadSource, a.LoadSource)
	register(registry, steps.WriteFork, a.WriteFork)
	registerAction(registry, steps.CopyWorkspace, a.CopyWorkspace)
	register(registry, steps.WriteSummary, a.WriteSummary)
	register(registry, steps.PlanRewind, a.PlanRewind)
	register(registry, steps.WriteImport, a.WriteImport)

	register(registry, steps.PlanTry, a.PlanTry)
	register(registry, steps.WritePrompt, a.WritePrompt)
	register(registry, steps.RunCheck, a.RunCheck)
	register(registry, steps.MeasureWork, a.MeasureWork)
	register(registry, steps.PlanAdoption, a.PlanAdoption)
	registerAction(registry, steps.CopyAdoptedFiles, a.CopyAdoptedFiles)
	register(registry, steps.PlanBisect, a.PlanBisect)
	register(registry, steps.FindRun, a.FindRun)
	register(registry, steps.SaveRun, a.SaveRun)
	register(registry, steps.FindTrial, a.FindTrial)
	register(registry, steps.CancelTrial, a.CancelTrial)

	register(registry, steps.PickHost, a.PickHost)
	register(registry, steps.CheckHost, a.CheckHost)
	registerAction(registry, steps.CloseHost, a.CloseHost)
	register(registry, steps.ListHostedSandboxes, a.ListHostedSandboxes)
	register(registry, steps.Request, a.Request)

	register(registry, steps.RecordsOutcomes, a.RecordsOutcomes)
	register(registry, steps.Load, a.Load)
	registerAction(registry, steps.Save, a.Save)
	registerAction(registry, steps.Commit, a.Commit)
	registerAction(registry, steps.AdoptFiles, a.AdoptFiles)
	registerAction(registry, steps.Erase, a.Erase)
	register(registry, steps.ReadEntityState, a.ReadEntityState)
	registerAction(registry, steps.CheckGrants, a.CheckGrants)
	register(registry, steps.ReadQuota, a.ReadQuota)

	register(registry, steps.RestoreSession, a.RestoreSession)
	register(registry, steps.LoadSession, a.LoadSession)
	registerAction(registry, steps.ForgetSession, a.ForgetSession)

	register(registry, steps.SweepBucket, a.SweepBucket)
	registerAction(registry, steps.SweepHost, a.SweepHost)
	registerAction(registry, steps.TidyBucket, a.TidyBucket)

	register(registry, steps.AttachAgent, a.AttachAgent)
	register(registry, steps.SendPrompt, a.SendPrompt)
	register(registry, steps.FindOwnTurn, a.FindOwnTurn)
	registerAction(registry, steps.EndTurn, a.EndTurn)
	registerAction(registry, steps.ProbeGuest, a.ProbeGuest)
	register(registry, steps.CheckpointTurn, a.CheckpointTurn)
	register(registry, steps.SteerTurn, a.SteerTurn)
	register(registry, steps.OpenTerminal, a.OpenTerminal)

	register(registry, steps.Clone, a.Clone)
	register(registry, steps.RestoreWorkspace, a.RestoreWorkspace)
	registerAction(registry, steps.OverwriteWorkspace, a.OverwriteWorkspace)
	register(registry, steps.RunSetup, a.RunSetup)
	register(registry, steps.TakeCheckpoint, a.TakeCheckpoint)
	register(registry, steps.VerifyCheckpoint, a.VerifyCheckpoint)
	register(registry, steps.WriteSync, a.WriteSync)
	registerAction(registry, steps.RecordSync, a.RecordSync)
}

// register has the compiler check that an implementation has the types of its declaration.
func register[In, Out any](r Registry, declared steps.Activity[In, Out], run func(context.Context, In) (Out, error)) {
	r.RegisterActivityWithOptions(run, activity.RegisterOptions{Name: declared.Name})
}

func registerAction[In any](r Registry, declared steps.Action[In], run func(context.Context, In) error) {
	r.RegisterActivityWithOptions(run, activity.RegisterOptions{Name: declared.Name})
}
