// Package service has each of respawn's use cases, once. It is part of the server: the HTTP routes
// translate to it, and it reaches Temporal, the bucket and the guests.
//
// A use case that changes something checks its input, masks secrets in it, submits a request, follows
// that to its end, and reads the result; see run.go. The others read the bucket or join a stream to
// a guest. Wherever a method takes a sandbox's name, it takes its id too.
//
// A method's context says who calls, and a user is kept to its own sandboxes; see access.go.
package service

import (
	"context"
	"log/slog"
	"regexp"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/internal/server/engine"
	"github.com/respawn/respawn/internal/server/fleet"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/secrets"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/server/tokens"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Service serves every sandbox of an installation, on whichever host it is. It is safe for concurrent use.
type Service struct {
	Info     api.Info
	Temporal Temporal
	Store    *store.Store
	Secrets  secrets.Resolver
	Engine   *engine.Engine
	Fleet    *fleet.Fleet
	Tokens   *tokens.Registry
	Log      *slog.Logger

	// localOnly keeps a stream on this host, even if its sandbox is on another.
	localOnly bool
}

// Temporal is what the service needs of [dispatch.Client], whose methods say what each one does.
type Temporal interface {
	Submit(ctx context.Context, request wire.Request) (wire.Admission, error)
	Follow(ctx context.Context, request wire.Request, report func(dispatch.Event)) (wire.Result, error)
	FollowWorkflow(ctx context.Context, workflowID string, report func(dispatch.Event)) (wire.Result, error)
	Run(ctx context.Context, request wire.Request) (wire.Result, error)
	Result(ctx context.Context, workflowID string) (wire.Result, error)
	Describe(ctx context.Context, workflowID string) (dispatch.Progress, error)
	Agenda(ctx context.Context, name string) (wire.Agenda, error)
	Attempts(ctx context.Context, workflowID string) ([]sandbox.Attempt, error)
	Ping(ctx context.Context) error
}

// InfoFor describes the worker to a caller. Only an admin is told where Temporal is.
func (s *Service) InfoFor(ctx context.Context) api.Info {
	info := s.Info
	if !tokens.CallerOf(ctx).IsAdmin() {
		info.TemporalAddress = ""
		info.TemporalNamespace = ""
		info.TemporalUI = ""
	}
	return info
}

var sandboxIDPattern = regexp.MustCompile(`^[0-9a-f]{16}$`)

// nameOf returns the name of a sandbox that may have been given by its id. It reads nothing for what
// is plainly a name, so that a request is admitted even while the bucket is down. A sandbox that does
// not exist is left for the operation to refuse, since a repeated removal succeeds.
func (s *Service) nameOf(ctx context.Context, nameOrID string) string {
	if !sandboxIDPattern.MatchString(nameOrID) {
		return nameOrID
	}
	record, err := s.find(ctx, nameOrID)
	if err != nil {
		return nameOrID
	}
	return record.Name
}

// Name returns the name of a sandbox that exists.
func (s *Service) Name(ctx context.Context, nameOrID string) (string, error) {
	record, err := s.find(ctx, nameOrID)
	return record.Name, err
}

// thread is a conversation, with its sandbox's record and part of the bucket.
type thread struct {
	conversation records.Conversation
	record       records.Sandbox
	box          store.Box
}

func (s *Service) findThread(ctx context.Context, ref sandbox.Ref) (thread, error) {
	record, err := s.find(ctx, ref.Sandbox)
	if err != nil {
		return thread{}, err
	}
	ref.Sandbox = record.Name
	box := s.Store.Box(record.ID)
	conversation, err := box.Conversation(ctx, ref)
	return thread{conversation: conversation, record: record, box: box}, err
}
