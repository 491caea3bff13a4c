package httpapi

import (
	"context"
	"io"
	"net/http"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/httpapi/route"
	"github.com/respawn/respawn/internal/server/service"
)

// addWorkingTrees adds the routes by which work goes between a sandbox and the folders on a user's machine.
func (s *Server) addWorkingTrees() {
	const (
		get  = "GET " + sandboxRoute
		post = "POST " + sandboxRoute
		tree = "/working-trees/{tree}"
	)
	addStream(s, get+"/bundle", "The sandbox's work as a git bundle", anyBytes, serveBundle)
	addStream(s, get+"/work", "What stays behind, and then the bundle (pull)", anyBytes, serveWork)
	addStream(s, get+tree+"/changes", "What the sandbox has changed since a base (apply)", anyBytes, serveChanges)
	route.JSON(s.router, post+tree+"/applied", "Move a working tree's base to a checkpoint", s.markApplied)
	route.JSON(s.router, post+tree+"/merged", "Move a working tree's base to a recent pull", s.markMerged)
	addStream(s, post+tree+"/compare", "Compare a list of files with a base (sync)", anyBytes, serveComparison)
	addOperation(s, post+"/sync", "Give a sandbox its user's commits and edits", s.sync)
	addJSONStream[api.Unsaved](s, get+"/unsaved", "The work that was never pulled, applied or pushed", serveUnsaved)
}

type bundleInput struct {
	SandboxPath
	Have []string `query:"have,explode" maxItems:"1000" doc:"Commits that the caller has"`
}

func serveBundle(ctx context.Context, in *bundleInput, x exchange) error {
	return x.stream(func(w io.Writer) error { return x.service.WriteBundle(ctx, w, in.Sandbox, in.Have) })
}

func serveWork(ctx context.Context, in *bundleInput, x exchange) error {
	return x.stream(func(w io.Writer) error { return x.service.WriteWork(ctx, w, in.Sandbox, in.Have) })
}

// WorkingTreePath names a folder on a user's machine, and a sandbox.
type WorkingTreePath struct {
	SandboxPath
	Tree string `path:"tree" maxLength:"200" doc:"The client's own id for the folder"`
}

func serveChanges(ctx context.Context, in *WorkingTreePath, x exchange) error {
	return x.stream(func(w io.Writer) error { return x.service.WriteChanges(ctx, w, in.Sandbox, in.Tree) })
}

func serveComparison(ctx context.Context, in *WorkingTreePath, x exchange) error {
	return x.stream(func(w io.Writer) error { return x.service.WriteComparison(ctx, w, in.Sandbox, in.Tree, x.r.Body) })
}

type appliedInput struct {
	WorkingTreePath
	Checkpoint string `query:"checkpoint" required:"true"`
	Commit     string `query:"commit" maxLength:"64" doc:"After a pull, the commit that has the checkpoint's changes"`
}

func (s *Server) markApplied(ctx context.Context, in *appliedInput) (struct{}, error) {
	return struct{}{}, s.Service.MarkApplied(ctx, in.Sandbox, in.Tree, in.Checkpoint, in.Commit)
}

type mergedInput struct {
	WorkingTreePath
	Commit string `query:"commit" required:"true"`
}

func (s *Server) markMerged(ctx context.Context, in *mergedInput) (struct{}, error) {
	return struct{}{}, s.Service.MarkMerged(ctx, in.Sandbox, in.Tree, in.Commit)
}

type syncInput struct {
	SandboxCall
	Upload string `query:"upload" doc:"A checksum from the uploads route. A request that is repeated needs none."`
}

func (s *Server) sync(ctx context.Context, call service.Call, in *syncInput) (outcome, error) {
	return withStatus(s.Service.Sync(ctx, call, in.Sandbox, in.Upload))
}

func serveUnsaved(ctx context.Context, in *SandboxPath, x exchange) error {
	unsaved, err := x.service.Unsaved(ctx, in.Sandbox)
	if err != nil {
		return err
	}
	route.Respond(x.w, http.StatusOK, unsaved)
	return nil
}
