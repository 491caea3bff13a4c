package service

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.temporal.io/api/serviceerror"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/tokens"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Call says how to run a request, whichever operation it is for.
type Call struct {
	// RequestID is random if it is "".
	RequestID string
	// MayRepeat says that an earlier call may have had the same id, so that the result may be an old one.
	MayRepeat bool
	// Rejoin says that the caller saw this very request admitted, and then lost its connection.
	Rejoin bool
	// Detach returns as soon as the request is admitted.
	Detach bool
	// Brief saves the read that follows the operation.
	Brief bool
	// Patience is how long Temporal may be silent, by default [api.DefaultPatience].
	Patience time.Duration
	// Report, if set, gets the request's progress, one call at a time.
	Report func(api.Progress)
}

// MadeUpName returns a name that a repeated request gets again, and another caller's with the same id does not. It
// gives the call an id if it has none.
func (c *Call) MadeUpName(ctx context.Context, prefix string) string {
	c.RequestID = cmp.Or(c.RequestID, records.NewID())
	return prefix + wire.Request{ID: c.RequestID, By: tokens.CallerOf(ctx).Owner()}.Digest()[:10]
}

// preparation completes a request with the user's text, which it masks and, if that is long, stores.
type preparation func(request *wire.Request) error

// run is the path that every change takes: it checks a request, has prepare mask its text, submits
// it and, unless the call is detached, follows it to its result. Prepare may be nil. The ticket is
// set even with an error, once the request may have been admitted.
func (s *Service) run(
	ctx context.Context, call Call, request wire.Request, prepare preparation,
) (api.Ticket, wire.Result, error) {
	request.ID = cmp.Or(call.RequestID, records.NewID())
	request.By = tokens.CallerOf(ctx).Owner()
	if err := s.applyRequiredGateway(&request); err != nil {
		return api.Ticket{}, wire.Result{}, err
	}
	if err := request.Validate(); err != nil {
		return api.Ticket{}, wire.Result{}, err
	}
	call.Patience = cmp.Or(call.Patience, api.DefaultPatience)
	tracker := s.newTracker(ctx, request, call)
	ctx, stopWatching := tracker.whileTemporalAnswers(ctx)
	defer stopWatching()
	report := func(event dispatch.Event) { tracker.step(ctx, event) }

	if call.Rejoin && !call.Detach {
		// Preparing it again would need the bucket and the secrets, and secrets that have changed would
		// make it look like another request.
		started, err := s.awaitStart(ctx, request)
		if err != nil {
			return tracker.ticket, wire.Result{}, err
		}
		if started {
			tracker.admitted(ctx, wire.Admission{})
			result, err := s.Temporal.FollowWorkflow(ctx, request.WorkflowID(), report)
			return tracker.finalTicket(ctx), result, err
		}
	}

	if err := s.authorize(ctx, request); err != nil {
		return api.Ticket{}, wire.Result{}, err
	}
	if err := s.requireFeatures(ctx, request); err != nil {
		return api.Ticket{}, wire.Result{}, err
	}
	if err := s.refuseIfAttached(ctx, request); err != nil {
		return api.Ticket{}, wire.Result{}, err
	}
	if prepare != nil {
		if err := prepare(&request); err != nil {
			return api.Ticket{}, wire.Result{}, err
		}
	}
	admission, err := s.submit(ctx, request, call.Patience)
	if err != nil {
		return tracker.ticket, wire.Result{}, err
	}
	tracker.admitted(ctx, admission)
	if call.Detach {
		return tracker.ticket, wire.Result{}, nil
	}
	result, err := s.Temporal.Follow(ctx, request, report)
	return tracker.finalTicket(ctx), result, err
}

// awaitStart waits while a request that was admitted earlier is queued, and reports whether it has
// started. If it has not, it was lost with an entity that was terminated, and is to be submitted again.
// A user can rejoin only its own request.
func (s *Service) awaitStart(ctx context.Context, request wire.Request) (bool, error) {
	for {
		// The queue is read first, so that a request that leaves it in between is seen to have started.
		mayBeQueued := s.mayBeQueued(ctx, request)
		progress, err := s.Temporal.Describe(ctx, request.WorkflowID())
		if err == nil && (progress.Op != "" || !mayBeQueued) {
			mayRejoin := !request.By.Restricted || progress.IsBy(request.By)
			return progress.Op == request.Op && mayRejoin, nil
		}
		if err := pace.Sleep(ctx, time.Second); err != nil {
			return false, err
		}
	}
}

func (s *Service) mayBeQueued(ctx context.Context, request wire.Request) bool {
	if !request.Op.HasEntity() || sandbox.CodeOf(s.needOwnSandbox(ctx, request.Sandbox)) == sandbox.CodeNotFound {
		return false
	}
	agenda := s.agendaOf(ctx, request.Sandbox)
	isRequest := func(queued sandbox.Queued) bool { return queued.RequestID == request.ID }
	return agenda == nil || slices.ContainsFunc(agenda.Queue, isRequest)
}

// submit waits for the sandbox's entity to admit a request, through a restart of Temporal too.
func (s *Service) submit(ctx context.Context, request wire.Request, patience time.Duration) (wire.Admission, error) {
	trying, cancel := context.WithTimeout(ctx, max(patience, time.Minute))
	defer cancel()
	for {
		admission, err := s.Temporal.Submit(trying, request)
		if _, denied := errors.AsType[*serviceerror.PermissionDenied](err); denied {
			return admission, sandbox.CodeDenied.Errorf(
				"Temporal refused the worker's login: check its RESPAWN_TOKEN, or TEMPORAL_API_KEY")
		}
		if err == nil || sandbox.CodeOf(err) != "" {
			return admission, err
		}
		if pace.Sleep(trying, 200*time.Millisecond) == nil {
			continue
		}
		if ctx.Err() != nil {
			return admission, context.Cause(ctx)
		}
		return admission, s.errTemporalUnreachable(ctx, request, err)
	}
}

func (s *Service) errTemporalUnreachable(ctx context.Context, request wire.Request, cause error) error {
	if !tokens.CallerOf(ctx).IsAdmin() {
		return sandbox.CodeUnavailable.Errorf("the worker cannot reach Temporal\n%s", api.HowToRejoin(request.ID))
	}
	return sandbox.CodeUnavailable.Errorf("the worker cannot reach Temporal at %s (%v); see: respawn doctor\n%s",
		s.Info.TemporalAddress, cause, api.HowToRejoin(request.ID))
}

// runAside runs a request that a use case needs on its way, such as a resume, in its caller's name.
func (s *Service) runAside(ctx context.Context, request wire.Request) error {
	caller := tokens.CallerOf(ctx)
	if caller.IsViewer() {
		return errViewer
	}
	request.By = caller.Owner()
	_, err := s.Temporal.Run(ctx, request)
	return err
}

// describe returns a workflow's progress. Its Op is "" if there is no such workflow.
func (s *Service) describe(ctx context.Context, workflowID string) (dispatch.Progress, error) {
	progress, err := s.Temporal.Describe(ctx, workflowID)
	if err != nil {
		return progress, errUnavailable(ctx, "Temporal cannot be reached", err)
	}
	return progress, nil
}

// errUnavailable gives the cause to an admin alone, since it may have the address of Temporal or the bucket.
func errUnavailable(ctx context.Context, what string, cause error) error {
	if !tokens.CallerOf(ctx).IsAdmin() {
		return sandbox.CodeUnavailable.Errorf("%s", what)
	}
	return sandbox.CodeUnavailable.Errorf("%s: %v", what, cause)
}
