package httpapi

import (
	"context"
	"io"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/service"
)

func (s *Server) addTrials() {
	const (
		post = "POST " + conversationRoute
		run  = "GET " + sandboxRoute + "/runs/{request}"
	)
	addOperation(s, post+"/try", "Give a prompt to several forks, and rank them", s.try)
	addOperation(s, post+"/adopt", "Take the files and the memory of an attempt", s.adopt)
	addOperation(s, post+"/bisect", "Find the first turn after which a command fails", s.bisect)
	addOperation(s, "POST "+sandboxRoute+"/run", "Run one prompt in a throwaway sandbox of that name", s.run)
	addStream(s, run+"/patch", "What a run changed, as a patch", plainText, serveRunPatch)
	addStream(s, run+"/changes", "What a run changed, for a three-way merge (run --apply)", anyBytes, serveRunChanges)
}

type tryInput struct {
	ConversationCall
	Body api.TryInputBody
}

func (s *Server) try(ctx context.Context, call service.Call, in *tryInput) (api.Tried, error) {
	return s.Service.Try(ctx, call, in.ref(), in.Body)
}

type adoptInput struct {
	ConversationCall
	Force bool `query:"force" doc:"Go on even if the conversation or its files have changed since the try began"`
	Body  api.AdoptInputBody
}

func (s *Server) adopt(ctx context.Context, call service.Call, in *adoptInput) (outcome, error) {
	return withStatus(s.Service.Adopt(ctx, call, in.ref(), in.Body, in.Force))
}

type bisectInput struct {
	ConversationCall
	Body api.BisectInputBody
}

func (s *Server) bisect(ctx context.Context, call service.Call, in *bisectInput) (api.Bisected, error) {
	return s.Service.Bisect(ctx, call, in.ref(), in.Body)
}

type runInput struct {
	SandboxCall
	Body api.RunInputBody
}

func (s *Server) run(ctx context.Context, call service.Call, in *runInput) (api.Ran, error) {
	return s.Service.Run(ctx, call, in.Sandbox, in.Body)
}

// RunPath names a run.
type RunPath struct {
	SandboxPath
	Request string `path:"request" doc:"The run's request id"`
}

func serveRunPatch(ctx context.Context, in *RunPath, x exchange) error {
	return x.relay(func() (io.ReadCloser, error) { return x.service.OpenRunPatch(ctx, in.Sandbox, in.Request) })
}

func serveRunChanges(ctx context.Context, in *RunPath, x exchange) error {
	return x.relay(func() (io.ReadCloser, error) { return x.service.OpenRunChanges(ctx, in.Sandbox, in.Request) })
}
