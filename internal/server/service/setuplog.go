package service

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// SetupLogOptions says what [Service.WriteSetupLog] writes.
type SetupLogOptions struct {
	// Run is one run of setup. For "" it is the live run, or else those of the last operation that had any.
	Run string
	// Servers adds what the last run's servers have printed since it ended.
	Servers bool
	// Follow is Servers, and goes on until the sandbox stops.
	Follow bool
}

// WriteSetupLog writes the output of setup, and follows a run that is live to its end. It wakes no sandbox.
func (s *Service) WriteSetupLog(ctx context.Context, w io.Writer, name string, o SetupLogOptions) error {
	withServers := o.Servers || o.Follow
	record, runs, err := s.findSetupRuns(ctx, name, o)
	if err != nil {
		return err
	}
	// An operation that is starting a container has had the request passed to that container's host.
	onMakingHost := record.Intent != nil && record.Intent.Making.Host != ""
	if withServers && mayHaveGuest(record) && !onMakingHost {
		if err := s.checkContainerHost(ctx, record); err != nil {
			return err
		}
	}
	out := &lineTracker{w: w}
	if err := s.copySetupRuns(ctx, out, record, runs); err != nil {
		return err
	}
	if !withServers || len(runs) == 0 {
		return nil
	}
	log := s.newServerLog(ctx, out, record, runs[len(runs)-1])
	if err := log.writeSoFar(ctx); err != nil || !o.Follow {
		return err
	}
	return log.follow(ctx)
}

// mayHaveGuest reports whether a sandbox's container may have processes. If not, the bucket has all of its log.
func mayHaveGuest(record records.Sandbox) bool {
	return record.Current.Container != "" && record.State != sandbox.Stopped
}

// findSetupRuns returns the runs that are asked for. For a follower it waits until an operation in flight
// has reached its setup or has ended, since that may replace the runs on record.
func (s *Service) findSetupRuns(
	ctx context.Context, name string, o SetupLogOptions,
) (records.Sandbox, []string, error) {
	backoff := pace.Backoff{Longest: time.Second}
	for {
		record, err := s.find(ctx, name)
		if err != nil {
			return record, nil, err
		}
		run := o.Run
		if record.Intent != nil {
			if err := s.checkHost(ctx, record.Intent.Making.Host); err != nil {
				return record, nil, err
			}
			if run == "" {
				run = s.liveSetupRun(ctx, record)
			}
		}
		if run != "" {
			return record, []string{run}, nil
		}
		if record.Intent == nil || !o.Follow {
			return record, record.SetupRuns, nil
		}
		if err := backoff.Sleep(ctx); err != nil {
			return record, nil, err
		}
	}
}

func (s *Service) copySetupRuns(ctx context.Context, w io.Writer, record records.Sandbox, runs []string) error {
	for i, run := range runs {
		if i > 0 {
			if _, err := io.WriteString(w, separatorAfter(runs[i-1])); err != nil {
				return err
			}
		}
		if err := s.copySetupRun(ctx, w, record, run); err != nil {
			return err
		}
	}
	return nil
}

// separatorAfter returns what stands between the output of a run and that of the next.
func separatorAfter(run string) string {
	if strings.HasSuffix(run, records.InstallRunSuffix) {
		return "\n--- install.sh has ended ---\n"
	}
	return "\n--- setup ran again, to bring the sandbox back ---\n"
}

// liveSetupRun returns the run that the operation in flight is at, or "" if it is at none or Temporal cannot say.
func (s *Service) liveSetupRun(ctx context.Context, record records.Sandbox) string {
	request := wire.Request{Sandbox: record.Name, ID: record.Intent.Request}
	progress, _ := s.Temporal.Describe(ctx, request.WorkflowID())
	return progress.Step.SetupRun
}

// copySetupRun takes a run's output from the bucket or a guest, and waits for a run that is about to start.
func (s *Service) copySetupRun(ctx context.Context, w io.Writer, record records.Sandbox, run string) error {
	box := s.Store.Box(record.ID)
	backoff := pace.Backoff{Longest: time.Second}
	for {
		output, err := box.Open(ctx, store.SetupLogs, run)
		if errors.Is(err, store.ErrDamaged) {
			// The run is not stored. If it has ended, it printed nothing.
			if record.Intent == nil || slices.Contains(record.SetupRuns, run) {
				return nil
			}
			output, err = s.openLiveSetupRun(ctx, record, run)
		}
		if err == nil {
			defer output.Close()
			_, err = io.Copy(w, io.LimitReader(output, guestapi.MaxSetupOutput))
			return err
		}
		if err := backoff.Sleep(ctx); err != nil {
			return err
		}
		if record, err = s.find(ctx, record.Name); err != nil {
			return err
		}
	}
}

// openLiveSetupRun asks the container that the operation is making, then the one of its install, and then the old
// one, in which a compensation runs setup.
func (s *Service) openLiveSetupRun(
	ctx context.Context, record records.Sandbox, run string,
) (output io.ReadCloser, err error) {
	making := record.Intent.Making
	for _, placement := range []records.Placement{making, making.Builder(), record.Current} {
		var guest *guestapi.Client
		if guest, err = s.Engine.Guest(ctx, placement); err != nil {
			continue
		}
		if output, err = guestapi.SetupOutput.Open(ctx, guest, run, nil); err == nil {
			break
		}
	}
	return output, err
}
