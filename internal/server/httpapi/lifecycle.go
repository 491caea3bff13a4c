package httpapi

import (
	"context"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/httpapi/openhands"
	"github.com/respawn/respawn/internal/server/service"
)

func (s *Server) addLifecycle() {
	const post = "POST " + sandboxRoute
	addOperation(s, "POST /sandboxes", "Create a sandbox", s.create)
	addOperation(s, "PATCH "+sandboxRoute, "Store new settings (set)", s.set)
	addOperation(s, "DELETE "+sandboxRoute, "Remove a sandbox", plain(s.Service.Remove))
	addOperation(s, post+"/pause", "Freeze a sandbox", plain(s.Service.Pause))
	addOperation(s, post+"/stop", "Stop a sandbox", plain(s.Service.Stop))
	addOperation(s, post+"/resume", "Get a sandbox running", plain(s.Service.Resume))
	addOperation(s, post+"/wake", "Resume a sandbox that a command is about to use, if it needs that", s.wake)
	addOperation(s, post+"/restart", "Restart a sandbox on its newest settings", plain(s.Service.Restart))
	addOperation(s, post+"/reset", "Move a sandbox to a clean container", s.reset)
	addOperation(s, post+"/recycle", "Leave a sandbox in the bucket alone", s.recycle)
	addOperation(s, post+"/archive", "Recycle a sandbox for good", s.archive)
	addOperation(s, post+"/checkpoints", "Take a checkpoint", plain(s.Service.Checkpoint))
	addOperation(s, post+"/restore", "Put the workspace back", s.restore)
	addOperation(s, post+"/abort", "Cancel an operation, which undoes itself", s.abort)
	addOperation(s, "POST /hosts/{host}/drain", "Move every sandbox off a host", s.drain)
}

// outcome is an operation's, with the fields that OpenHands' clients look for on the same routes.
type outcome struct {
	api.Outcome
	Status  openhands.SandboxStatus `json:"status"`
	Success bool                    `json:"success" doc:"Always true, since a failure is answered with an error"`
}

func withStatus(o api.Outcome, err error) (outcome, error) {
	return outcome{Outcome: o, Status: openhands.StatusOf(o.Sandbox), Success: err == nil}, err
}

// SandboxCall is an operation on a sandbox.
type SandboxCall struct {
	SandboxPath
	CallParams
}

// ForcibleCall is an operation that takes a checkpoint first.
type ForcibleCall struct {
	SandboxCall
	Force bool `query:"force" doc:"Go on even if no checkpoint can be taken"`
}

// plain serves an operation that takes nothing but its sandbox.
func plain(
	operate func(context.Context, service.Call, string) (api.Outcome, error),
) func(context.Context, service.Call, *SandboxCall) (outcome, error) {
	return func(ctx context.Context, call service.Call, in *SandboxCall) (outcome, error) {
		return withStatus(operate(ctx, call, in.Sandbox))
	}
}

type createInput struct {
	CallParams
	Body *api.CreateInputBody
}

func (s *Server) create(ctx context.Context, call service.Call, in *createInput) (outcome, error) {
	var body api.CreateInputBody
	if in.Body != nil {
		body = *in.Body
	}
	return withStatus(s.Service.Create(ctx, call, body))
}

type setInput struct {
	SandboxCall
	Body api.SetInputBody
}

func (s *Server) set(ctx context.Context, call service.Call, in *setInput) (outcome, error) {
	return withStatus(s.Service.Set(ctx, call, in.Sandbox, in.Body))
}

func (s *Server) wake(ctx context.Context, call service.Call, in *SandboxCall) (api.Woken, error) {
	return s.Service.Wake(ctx, call, in.Sandbox)
}

type resetInput struct {
	ForcibleCall
	KeepWorkspace bool `query:"keep_workspace"`
	NoCache       bool `query:"no_cache" doc:"Run install.sh even if its result is cached"`
}

func (s *Server) reset(ctx context.Context, call service.Call, in *resetInput) (outcome, error) {
	options := service.ResetOptions{Force: in.Force, KeepWorkspace: in.KeepWorkspace, NoCache: in.NoCache}
	return withStatus(s.Service.Reset(ctx, call, in.Sandbox, options))
}

func (s *Server) recycle(ctx context.Context, call service.Call, in *ForcibleCall) (outcome, error) {
	return withStatus(s.Service.Recycle(ctx, call, in.Sandbox, in.Force))
}

func (s *Server) archive(ctx context.Context, call service.Call, in *ForcibleCall) (outcome, error) {
	return withStatus(s.Service.Archive(ctx, call, in.Sandbox, in.Force))
}

type restoreInput struct {
	ForcibleCall
	Checkpoint string `query:"checkpoint" required:"true"`
}

func (s *Server) restore(ctx context.Context, call service.Call, in *restoreInput) (outcome, error) {
	return withStatus(s.Service.Restore(ctx, call, in.Sandbox, in.Checkpoint, in.Force))
}

type abortInput struct {
	SandboxCall
	Request string `query:"request" doc:"A running or queued request's id; by default the running lifecycle operation"`
}

func (s *Server) abort(ctx context.Context, call service.Call, in *abortInput) (api.Aborted, error) {
	return s.Service.Abort(ctx, call, in.Sandbox, in.Request)
}

type drainInput struct {
	CallParams
	Host  string `path:"host"`
	Force bool   `query:"force"`
	Undo  bool   `query:"undo" doc:"Open the host to new sandboxes again"`
}

func (s *Server) drain(ctx context.Context, call service.Call, in *drainInput) (api.Drained, error) {
	if in.Undo {
		return s.Service.Undrain(ctx, call, in.Host)
	}
	return s.Service.Drain(ctx, call, in.Host, in.Force)
}
