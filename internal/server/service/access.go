package service

import (
	"context"
	"slices"
	"time"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/server/tokens"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// This file keeps a user to its own sandboxes. Every read begins at [Service.find] or [Service.Records], which pass
// over the sandboxes of others, and every change at [Service.authorize]. A name can pass to another owner at any
// time, so each workflow checks again.

// mayUse reports whether a sandbox exists, as far as the caller is concerned.
func mayUse(ctx context.Context, record records.Sandbox) bool {
	return tokens.CallerOf(ctx).Owner().MayUse(record.Owner)
}

// find returns the record of the sandbox with a name or an id.
func (s *Service) find(ctx context.Context, nameOrID string) (records.Sandbox, error) {
	record, err := s.Store.FindSandbox(ctx, nameOrID)
	if err == nil && !mayUse(ctx, record) {
		record = records.Sandbox{}
		err = records.ErrNoSandbox(nameOrID)
	}
	if sandbox.CodeOf(err) == sandbox.CodeNotFound {
		if byID := s.findByID(ctx, nameOrID); byID != nil {
			return *byID, nil
		}
	}
	return record, err
}

// findByID returns nil for a sandbox that is not there, or cannot be read.
func (s *Service) findByID(ctx context.Context, id string) *records.Sandbox {
	record, err := s.Store.Box(id).Record(ctx)
	if err != nil || record == nil || !mayUse(ctx, *record) {
		return nil
	}
	return record
}

// Records returns the record of each sandbox that the caller sees. One that shows a page passes only those to
// [Service.Views].
func (s *Service) Records(ctx context.Context) ([]records.Sandbox, error) {
	all, err := s.Store.Sandboxes(ctx)
	return slices.DeleteFunc(all, func(record records.Sandbox) bool { return !mayUse(ctx, record) }), err
}

// holderOf returns the sandbox that has a name, whoever owns it, or nil.
func (s *Service) holderOf(ctx context.Context, name string) (*records.Sandbox, error) {
	record, err := s.Store.FindSandbox(ctx, name)
	if sandbox.CodeOf(err) == sandbox.CodeNotFound {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return &record, nil
}

// needOwnSandbox fails for a user unless the sandbox of a name is its own, or is being created for it. It comes
// before anything is asked of an entity, which does not know whose sandbox it keeps.
func (s *Service) needOwnSandbox(ctx context.Context, name string) error {
	if !tokens.CallerOf(ctx).IsUser() {
		return nil
	}
	holder, err := s.holderOf(ctx, name)
	if err == nil && holder == nil {
		holder, err = s.awaitCreation(ctx, name)
	}
	if err == nil && (holder == nil || !mayUse(ctx, *holder)) {
		return records.ErrNoSandbox(name)
	}
	return err
}

// errViewer is a second line of defence, since no route that leads to it is open to a viewer.
var errViewer = api.Forbidden("a viewer's token can neither change nor wake a sandbox")

// authorize refuses a request that is not the caller's to make. It reads nothing for the workers' own token.
func (s *Service) authorize(ctx context.Context, request wire.Request) error {
	caller := tokens.CallerOf(ctx)
	switch {
	case !caller.IsNamed():
		return nil
	case caller.IsViewer():
		return errViewer
	case caller.IsUser():
		if err := s.authorizeUser(ctx, request); err != nil {
			return err
		}
	}
	// A worker of an earlier release would drop who made the request, and run it as the admin's.
	return s.Fleet.RequireFeature(ctx, records.FeatureTokens)
}

func (s *Service) authorizeUser(ctx context.Context, request wire.Request) error {
	earlier, err := s.awaitDescription(ctx, request.WorkflowID())
	if err != nil {
		return err
	}
	isRepeat := earlier.IsBy(request.By)
	abortsOwn, err := s.abortsOwnTrial(ctx, request)
	if err != nil {
		return err
	}
	if err := s.checkSandboxesOf(ctx, request, isRepeat || abortsOwn); err != nil {
		return err
	}
	if earlier.Op != "" && !isRepeat {
		return errOthersRequest(request)
	}
	for _, checksum := range request.Uploads() {
		if !store.IsUploadOf(request.By, checksum) {
			return store.ErrNoUpload
		}
	}
	return s.checkUserSpec(ctx, request)
}

// abortsOwnTrial reports whether a request is an abort that names one of its caller's trials.
func (s *Service) abortsOwnTrial(ctx context.Context, request wire.Request) (bool, error) {
	if request.Op != wire.Abort || request.Target == "" {
		return false, nil
	}
	target, err := s.awaitDescription(ctx, wire.Request{Sandbox: request.Sandbox, ID: request.Target}.WorkflowID())
	return target.Op.IsTrial() && target.IsBy(request.By), err
}

// awaitDescription waits through an outage of Temporal, until the call's patience ends its context.
func (s *Service) awaitDescription(ctx context.Context, workflowID string) (dispatch.Progress, error) {
	for {
		if progress, err := s.Temporal.Describe(ctx, workflowID); err == nil {
			return progress, nil
		}
		if err := pace.Sleep(ctx, 200*time.Millisecond); err != nil {
			return dispatch.Progress{}, err
		}
	}
}

// checkSandboxesOf checks the sandbox that a user's request is for, and the one that it takes a conversation from.
// They may be gone for a repeat, which is answered with the first result, and for the abort of a trial.
func (s *Service) checkSandboxesOf(ctx context.Context, request wire.Request, mayBeGone bool) error {
	if source := request.Origin.From.Sandbox; source != "" && !mayBeGone {
		if err := s.needOwnSandbox(ctx, source); err != nil {
			return err
		}
	}
	if !mayBeGone && !request.Op.MakesSandbox() {
		return s.needOwnSandbox(ctx, request.Sandbox)
	}
	holder, err := s.holderOf(ctx, request.Sandbox)
	if err == nil && holder == nil && sandboxIDPattern.MatchString(request.Sandbox) {
		// A name outranks an id, so a sandbox named after another's id would get the calls that are meant for that.
		holder, err = s.Store.Box(request.Sandbox).Record(ctx)
	}
	if holder != nil {
		return request.CheckOwner(holder.Owner)
	}
	return err
}

func errOthersRequest(request wire.Request) error {
	return sandbox.CodeNotFound.Errorf(
		"sandbox %q has no request %q of yours, and that id is taken; choose a new one", request.Sandbox, request.ID)
}
