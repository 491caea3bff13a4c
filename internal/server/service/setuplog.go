package service

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/server/wire"
)

// WriteSetupLog writes the output of one run of setup, and follows it if it is live. For "" it takes
// the live run, or else those of the last operation that had any.
func (s *Service) WriteSetupLog(ctx context.Context, w io.Writer, name, run string) error {
	record, err := s.find(ctx, name)
	if err != nil {
		return err
	}
	if record.Intent != nil {
		if err := s.checkHost(ctx, record.Intent.Making.Host); err != nil {
			return err
		}
		if run == "" {
			run = s.liveSetupRun(ctx, record)
		}
	}
	if run != "" {
		return s.copySetupRun(ctx, w, record, run)
	}
	for i, recordedRun := range record.SetupRuns {
		if i > 0 {
			if _, err := io.WriteString(w, "\n--- setup ran again, to bring the sandbox back ---\n"); err != nil {
				return err
			}
		}
		if err := s.copySetupRun(ctx, w, record, recordedRun); err != nil {
			return err
		}
	}
	return nil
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

// openLiveSetupRun asks the container that the operation is making, and then the old one, in which
// a compensation runs setup.
func (s *Service) openLiveSetupRun(ctx context.Context, record records.Sandbox, run string) (io.ReadCloser, error) {
	openIn := func(placement records.Placement) (io.ReadCloser, error) {
		guest, err := s.Engine.Guest(ctx, placement)
		if err != nil {
			return nil, err
		}
		return guestapi.SetupOutput.Open(ctx, guest, run, nil)
	}
	output, err := openIn(record.Intent.Making)
	if err != nil && record.Current != record.Intent.Making {
		return openIn(record.Current)
	}
	return output, err
}
