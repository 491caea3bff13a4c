package httpapi

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/httpapi/route"
	"github.com/respawn/respawn/sandbox"
)

func (s *Server) addUploads() {
	const uploads = sandboxRoute + "/uploads"
	const summary = "Upload a script, a tar, a prompt, an edited thread or a session"
	addStream(s, "POST "+uploads, summary, route.JSONType, serveUpload)
	addStream(s, "GET "+uploads+"/{checksum}", "Read an upload", anyBytes, serveDownload)
}

type uploadInput struct {
	SandboxPath
	Kind api.UploadKind `query:"kind" enum:"file,prompt,thread,session" default:"file"`
}

func serveUpload(ctx context.Context, in *uploadInput, x exchange) error {
	var uploaded api.Uploaded
	var err error
	switch in.Kind {
	case api.UploadFile:
		uploaded, err = uploadFile(ctx, in, x)
	case api.UploadSession:
		uploaded, err = x.service.UploadSession(ctx, in.Sandbox, x.r.Body)
	default:
		uploaded, err = uploadText(ctx, in, x)
	}
	if err != nil {
		return err
	}
	route.Respond(x.w, http.StatusOK, uploaded)
	return nil
}

func uploadFile(ctx context.Context, in *uploadInput, x exchange) (api.Uploaded, error) {
	const limit = sandbox.MaxWorkspaceBytes
	uploaded, err := x.service.UploadFile(ctx, in.Sandbox, http.MaxBytesReader(x.w, x.r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return uploaded, sandbox.CodeInvalid.Errorf("the upload is over the limit of %s", sandbox.Size(limit))
	}
	return uploaded, err
}

func uploadText(ctx context.Context, in *uploadInput, x exchange) (api.Uploaded, error) {
	// One byte past the limit is enough for the service to refuse the text.
	text, err := io.ReadAll(io.LimitReader(x.r.Body, int64(in.Kind.TextLimit())+1))
	if err != nil {
		return api.Uploaded{}, err
	}
	return x.service.UploadText(ctx, in.Sandbox, in.Kind, string(text))
}

type downloadInput struct {
	SandboxPath
	Checksum string `path:"checksum"`
}

func serveDownload(ctx context.Context, in *downloadInput, x exchange) error {
	return x.relay(func() (io.ReadCloser, error) { return x.service.OpenUpload(ctx, in.Sandbox, in.Checksum) })
}
