package workflows

import (
	"fmt"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/sandbox"
)

// This file has the steps of a [Fork] that makes a new sandbox.

// initSandbox gives the new sandbox its source's settings and install.
func (f *fork) initSandbox() error {
	settings := f.source.Record.Settings
	if f.in.Change != nil { // A worker that requires the gateway adds one.
		var err error
		if settings, err = applyChange(settings, f.in.Change); err != nil {
			return err
		}
	}
	if f.takesFromUser() {
		// The user chose where its secrets go, within its grants. The new sandbox has no such limits.
		settings = settings.WithoutSecrets()
		if !settings.Equal(f.source.Record.Settings) {
			f.tellUser(fmt.Sprintf("the secrets and base URLs in %s's spec do not come along; give any that you trust "+
				"its files with to: respawn set %s", f.source.Record.Owner, f.in.Sandbox))
		}
	}
	f.initRecord(settings)
	f.record.Install = f.source.Record.Install
	f.record.HintedAtInstall = f.source.Record.HintedAtInstall
	// A conversation's id is made from its sandbox's, which was not known until now.
	f.conversation.ID = f.newConversationID()
	return nil
}

// planSandbox keeps a fork that brings the system along on its source's host, where that image is made.
func (f *fork) planSandbox() error {
	if !f.in.Origin.WithSystem {
		return f.planClean()
	}
	source := f.source.Record
	if source.Current.Container == "" {
		return sandbox.CodeConflict.Errorf(
			"--with-system needs the container of sandbox %q, which is %s", source.Name, source.State)
	}
	f.record.Current = f.before.NextPlacement(source.Current.Host, f.stamp.Epoch)
	f.record.Current.System = "respawn-system-" + f.record.ID
	f.tellUser(fmt.Sprintf("all that was written outside /workspace in %q comes along as it is now, "+
		"tokens in files such as .npmrc too", source.Name))
	return nil
}

// copyWorkspace brings the files of the turn. A fork at 0 has no turn, and gets them as they are now. A trial
// names the files itself.
func (f *fork) copyWorkspace() error {
	source := f.source.Record
	if f.source.At == 0 && source.State == sandbox.Running && !f.isPartOfTrial() {
		taking := f.on(source.Current.Host, "Checkpointing the parent").optional()
		err := f.checkpointIfChanged(taking, source, sandbox.CausePeriodic)
		if err := f.tolerateCheckpointFailure(ignoreLostHost(err)); err != nil {
			return err
		}
	}
	return do(f.anywhere("Copying the workspace"), steps.CopyWorkspace, f.activityInput())
}

func (f *fork) saveInNewSandbox() error { return f.saveConversation(f.conversation) }

func (f *fork) snapshotSystem() error {
	if !f.in.Origin.WithSystem {
		return nil
	}
	return do(f.onHost("Saving the system"), steps.SnapshotSystem, steps.SnapshotInput{
		Container: f.source.Record.Current.Container,
		Image:     f.record.Current.System,
		SandboxID: f.record.ID,
	})
}

func (f *fork) commitSandbox() error {
	// The state is set early so that the receipt has the conversation as a running sandbox shows it.
	f.record.State = sandbox.Running
	f.reportConversation()
	return f.commitAs(sandbox.Running)
}
