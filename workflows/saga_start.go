package workflows

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/sandbox"
)

// The verbs that bring a sandbox up.

func (s *saga) applyPending() error {
	s.record.Settings, s.record.Pending, s.record.PendingFailed = s.record.Wanted(), nil, false
	return nil
}

// planClean names a new generation that shares nothing with the old.
func (s *saga) planClean() (err error) {
	at := s.before.Current.Host
	if len(s.before.Current.Volumes()) == 0 {
		at, err = get(s.inline("Choosing a host"), steps.PickHost, at)
	}
	s.record.Current = s.before.NextPlacement(at, s.stamp.Epoch)
	return err
}

// plan keeps the container if it can run the settings, and otherwise whichever volumes there are.
func (s *saga) plan() error {
	old, was, is := s.before.Current, s.before.Settings, s.record.Settings
	if !was.SameRepo(is) {
		s.notice("the workspace keeps its files; for the new repository or branch: respawn reset " + s.record.Name)
	}
	if old.Container != "" && was.Spec.Image == is.Spec.Image && was.Spec.Network == is.Spec.Network {
		return nil
	}
	if err := s.planClean(); err != nil {
		return err
	}
	next := &s.record.Current
	next.Workspace, next.State = cmp.Or(old.Workspace, next.Workspace), cmp.Or(old.State, next.State)
	if next.Host == old.Host && was.Spec.Image == is.Spec.Image {
		next.System = old.System
	}
	return nil
}

func (s *saga) newContainer() bool { return s.record.Current.Container != s.before.Current.Container }

// prepare finds the secrets and the image, before anything is stopped.
func (s *saga) prepare() error {
	at := s.inline("Checking the settings")
	if s.newContainer() {
		at = s.onHost(api.StepGettingImage)
	}
	prepared, err := get(at, steps.Prepare, s.record)
	if err != nil {
		return err
	}
	if s.before.Current.System != "" && prepared.System == "" {
		s.notice("the packages that the fork brought along are gone: it runs on its spec's image")
	}
	s.record.Current.Image, s.record.Current.System = prepared.Image, prepared.System
	s.outcome.Notices = append(s.outcome.Notices, prepared.Notices...)
	return nil
}

func (s *saga) create() error {
	if !s.newContainer() {
		return nil
	}
	id, err := get(s.onHost(api.StepCreatingContainer), steps.CreateContainer, s.record)
	s.record.Current.ContainerID = id
	return err
}

func (s *saga) start() error {
	s.rebooted, s.record.Boot, s.record.Loaded = !s.newContainer(), s.stamp.Epoch, records.LoadedAgent{}
	status, err := get(s.onHost(api.StepStarting), steps.StartContainer, steps.StartStopInput{Record: s.record, HasPlace: s.live()})
	s.whole = status.WorkspaceWhole
	return err
}

func (s *saga) clone() error {
	label := api.StepMakingWorkspace
	if s.record.Settings.Spec.Repo != "" {
		label = api.StepCloning
	}
	s.record.WorkspaceSince = s.record.Current.Generation
	return do(s.onHost(label), steps.Clone, s.record)
}

const packagesGone = "Earlier processes, and packages installed outside /workspace, are gone."

// restoreWorkspace fills a workspace that is not whole from its newest checkpoint, or anew if it has none.
func (s *saga) restoreWorkspace() error {
	if s.whole {
		if s.newContainer() {
			s.tell("The sandbox has a new container with the same workspace. " + packagesGone)
		}
		return nil
	}
	s.outcome.Seeded = true
	restored, err := get(s.onHost(api.StepRestoringWorkspace), steps.RestoreWorkspace, s.record)
	switch {
	case err != nil:
		return err
	case restored.From.ID == "":
		if restored.Damaged > 0 {
			s.notice("every checkpoint of the workspace is damaged")
		}
		s.tell("The sandbox was rebuilt, and its workspace made anew from the repository. " + packagesGone)
		return s.clone()
	case restored.Damaged > 0:
		s.notice(fmt.Sprintf("%d newer checkpoints are damaged, so the newest whole one was used: %s", restored.Damaged, restored.From.ID))
		s.tell("The sandbox was rebuilt from an older checkpoint, so the latest changes to files are lost. " + packagesGone)
	default:
		s.tell("The sandbox was rebuilt, with the workspace as of its last checkpoint. " + packagesGone)
	}
	s.noteInexact(restored.From.ID, restored.From.Inexact)
	if !s.retiredWith(restored.From) {
		s.notice(fmt.Sprintf("the workspace's volume was lost, and with it any change after checkpoint %s of %s UTC",
			restored.From.ID, restored.From.CreatedAt.UTC().Format(time.DateTime)))
	}
	return nil
}

// retiredWith reports whether a checkpoint was the last thing that happened to the earlier volume.
func (s *saga) retiredWith(c sandbox.Checkpoint) bool {
	takenNow := s.outcome.Checkpoint != nil && s.outcome.Checkpoint.ID == c.ID
	return takenNow || !s.before.WasCreated() || (s.loaded.Record.State == sandbox.Recycled && c.Cause == sandbox.CauseRecycle)
}

// maxNotices is how many changes an agent that has been away is told of.
const maxNotices = 4

// tell says that the sandbox no longer matches what agents remember: to the user now, and to each
// agent in its next prompt.
func (s *saga) tell(text string) {
	if !s.before.WasCreated() {
		return
	}
	s.notice(text)
	s.keepNotice(records.Notice{Text: text})
}

func (s *saga) keepNotice(notice records.Notice) {
	notice.Epoch = s.stamp.Epoch
	notices := slices.DeleteFunc(slices.Clone(s.record.Notices), func(n records.Notice) bool { return n.Text == notice.Text })
	s.record.Notices = slices.Concat(notices[max(0, len(notices)-maxNotices+1):], []records.Notice{notice})
}

// setup runs setup.sh. The record lists the runs of the last operation that had any.
func (s *saga) setup() error {
	series := strconv.FormatInt(s.stamp.Epoch, 36) + "-"
	runs := slices.DeleteFunc(slices.Clone(s.record.SetupRuns), func(run string) bool { return !strings.HasPrefix(run, series) })
	running := s.onHost(api.StepRunningSetup)
	running.SetupRun = series + strconv.Itoa(len(runs)+1)
	s.record.SetupRuns = slices.Concat(runs, []string{running.SetupRun})
	return do(running, steps.RunSetup, steps.ItemInput{Record: s.record, ID: running.SetupRun})
}

// restoreSession fills a state volume that is new.
func (s *saga) restoreSession() (err error) {
	if s.record.Current.State == s.before.Current.State {
		return nil
	}
	s.outcome.Seeded = true
	*s.seeding, err = get(s.onHost("Restoring the session"), steps.RestoreSession, s.record)
	return err
}

// loadSession loads the conversation used last. The others load when they are next prompted.
func (s *saga) loadSession() error { return s.attach(api.StepLoadingConversation) }

func (s *saga) attach(label string) (err error) {
	s.record.Loaded, err = get(s.onHost(label), steps.LoadSession, steps.LoadSessionInput{Record: s.record, Seeding: *s.seeding})
	s.noteMemory(s.record.Loaded)
	return err
}

// orLeaveInError is for an operation with nothing earlier to go back to. If setup or the agent
// fails, the container is kept, so that the user can mend it.
func (s *saga) orLeaveInError(verbs ...verb) verb {
	return func() error {
		err := inOrder(verbs...)
		if code := sandbox.CodeOf(err); code != steps.CodeSetupFailed && code != guestapi.CodeAgentFailed {
			return err
		}
		s.record.Error = firstLine(err.Error())
		if err := inOrder(s.commit(sandbox.Errored), s.purgeNow); err != nil {
			return err
		}
		return explain(sandbox.AsError(err), fmt.Sprintf("sandbox %q is in error: mend it with exec and restart it, or with set and reset it", s.record.Name), s.record.Name)
	}
}
