package httpapi

import (
	"context"
	"time"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/httpapi/route"
	"github.com/respawn/respawn/internal/server/tokens"
	"github.com/respawn/respawn/sandbox"
)

func (s *Server) addReads() {
	const get = "GET " + sandboxRoute
	route.JSON(s.router, "GET /info", "The worker's version and its Temporal", s.info)
	route.JSON(s.router, "GET /checks", "Check the engine, Temporal, the bucket and the guest (doctor)", s.checks)
	route.JSON(s.router, "GET /hosts", "List hosts", s.hosts)
	route.JSON(s.router, "GET /df", "The bucket's bytes by sandbox, and the cached installs", s.diskUsage)
	route.JSON(s.router, "GET /status", "List every sandbox (ls)", s.list)
	route.JSON(s.router, "GET /wait", "Wait until conversations have no turn live or queued", s.wait)
	route.JSON(s.router, get+"/status", "One sandbox", s.status)
	route.JSON(s.router, get+"/checkpoints", "List checkpoints, oldest first", s.checkpoints)
	route.JSON(s.router, get+"/operations/{request}", "How far a request has come", s.operationStatus)
}

func (s *Server) info(ctx context.Context, _ *struct{}) (api.Info, error) {
	info := s.Service.InfoFor(ctx)
	info.Follows = true
	info.PromptFiles = true
	return info, nil
}

// checks tells any but an admin only what /health does. The details have addresses, and a trial starts a pod.
func (s *Server) checks(ctx context.Context, _ *struct{}) ([]sandbox.Check, error) {
	if tokens.CallerOf(ctx).IsAdmin() {
		return s.Checks(ctx), nil
	}
	checks := s.Health(ctx)
	for i := range checks {
		checks[i].Detail = "an admin's token shows more"
	}
	return checks, nil
}

func (s *Server) hosts(ctx context.Context, _ *struct{}) ([]sandbox.Host, error) {
	return s.Service.Hosts(ctx)
}

func (s *Server) diskUsage(ctx context.Context, _ *struct{}) (sandbox.DiskUsage, error) {
	return s.Service.DiskUsage(ctx)
}

type listInput struct {
	Labels []string `query:"label,explode" doc:"KEY=VALUE"`
}

func (s *Server) list(ctx context.Context, in *listInput) ([]sandbox.Sandbox, error) {
	return s.Service.List(ctx, in.Labels)
}

type waitInput struct {
	Conversations []string `query:"conversation,explode" doc:"BOX/NAME, or BOX for BOX/main"`
	Any           bool     `query:"any" doc:"Answer once one of them is not working"`
	Timeout       float64  `query:"timeout" default:"30" minimum:"0" doc:"Seconds until it answers anyway; 30 at most"`
}

func (s *Server) wait(ctx context.Context, in *waitInput) ([]sandbox.Waited, error) {
	refs, err := sandbox.ParseRefs(in.Conversations)
	if err != nil {
		return nil, err
	}
	seconds := min(in.Timeout, api.MaxWait.Seconds())
	return s.Service.Wait(ctx, refs, in.Any, time.Duration(seconds*float64(time.Second)))
}

func (s *Server) status(ctx context.Context, in *SandboxPath) (sandbox.Sandbox, error) {
	return s.Service.Status(ctx, in.Sandbox)
}

func (s *Server) checkpoints(ctx context.Context, in *SandboxPath) ([]sandbox.Checkpoint, error) {
	return s.Service.Checkpoints(ctx, in.Sandbox)
}

type operationStatusInput struct {
	SandboxPath
	Request string `path:"request" doc:"The request id"`
}

func (s *Server) operationStatus(ctx context.Context, in *operationStatusInput) (api.Operation, error) {
	return s.Service.Operation(ctx, in.Sandbox, in.Request)
}
