package service

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// WriteBundle writes a sandbox's work as a git bundle, less what is reachable from the commits in have.
func (s *Service) WriteBundle(ctx context.Context, w io.Writer, name string, have []string) error {
	if err := checkCommitIDs(have); err != nil {
		return err
	}
	guest, err := s.wakeGuest(ctx, name)
	if err != nil {
		return err
	}
	return writeWork(ctx, w, guest, have, func(guestapi.WorkHeader) error { return nil })
}

// WriteWork is [Service.WriteBundle], with a [guestapi.WorkHeader] ahead of the bundle.
func (s *Service) WriteWork(ctx context.Context, w io.Writer, name string, have []string) error {
	if err := checkCommitIDs(have); err != nil {
		return err
	}
	guest, err := s.wakeGuest(ctx, name)
	if err != nil {
		return err
	}
	record, err := s.find(ctx, name)
	if err != nil {
		return err
	}
	// A pull is how work is rescued, so it must not need a checkpoint, or a start to compare with.
	both, sidesErr := s.readSides(ctx, record, api.PulledTree)
	return writeWork(ctx, w, guest, have, func(header guestapi.WorkHeader) error {
		header.Checkpoint = both.checkpointID
		if sidesErr == nil {
			hidden := both.compare().Hidden
			header.Notices = append(header.Notices, both.describeWhatStays(hidden)...)
			header.Partial = header.Partial || slices.ContainsFunc(changes.PathsOf(hidden), both.isIncluded)
		}
		return json.NewEncoder(w).Encode(header)
	})
}

func checkCommitIDs(have []string) error {
	for _, id := range have {
		if !git.ID(id).IsValid() {
			return sandbox.CodeInvalid.Errorf("have: %.80q is not the id of a commit", id)
		}
	}
	return nil
}

func writeWork(
	ctx context.Context, w io.Writer, guest *guestapi.Client, have []string, writeHeader func(guestapi.WorkHeader) error,
) error {
	var in guestapi.WorkInput
	for _, id := range have {
		in.Have = append(in.Have, git.ID(id))
	}
	stream, err := guestapi.Work.Open(ctx, guest, in, nil)
	if errors.Is(err, guestapi.ErrUnknownCall) {
		if err := writeHeader(guestapi.WorkHeader{Partial: true, Notices: []string{oldGuestNotice}}); err != nil {
			return err
		}
		return writeBundleByScript(ctx, w, guest, have)
	}
	if err != nil {
		return errUnreadableWork(err.Error())
	}
	defer stream.Close()

	body := bufio.NewReader(stream)
	header, err := guestapi.ReadLine[guestapi.WorkHeader](body, guestapi.MaxWorkHeaderBytes)
	if err != nil {
		return err
	}
	if err := writeHeader(header); err != nil {
		return err
	}
	_, err = io.Copy(w, body)
	return err
}

const oldGuestNotice = "the sandbox's guest is too old to name work in submodules and on other branches, " +
	"which stays behind; respawn recycle gives it a new one"

// writeBundleByScript is for a guest of the first release.
func writeBundleByScript(ctx context.Context, w io.Writer, guest *guestapi.Client, have []string) error {
	var stderr cappedOutput
	command := api.Command{Args: guestapi.BundleCommand(have), Stdout: w, Stderr: &stderr}
	exitCode, err := command.Run(ctx, func(ctx context.Context, input io.Reader) (io.ReadCloser, error) {
		return openStreamOn(ctx, guest, guestapi.Exec, input)
	})
	if err != nil || exitCode == 0 {
		return err
	}
	return errUnreadableWork(cmp.Or(strings.TrimSpace(stderr.text.String()), "it has no commit and no file"))
}

func errUnreadableWork(reason string) error {
	return sandbox.CodeFailed.Errorf("the sandbox's work cannot be read: %.1000s", reason)
}
