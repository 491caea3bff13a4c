package starter

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/respawn/respawn/internal/localfiles"
	"github.com/respawn/respawn/internal/wire"
	"github.com/respawn/respawn/sandbox"
)

func (c *Client) upload(ctx context.Context, name string, kind wire.UploadKind, content io.Reader) (wire.Uploaded, error) {
	if err := sandbox.ValidateName(name); err != nil {
		return wire.Uploaded{}, err
	}
	return call[wire.Uploaded](ctx, c, http.MethodPost, sandboxPath(name)+"/uploads", url.Values{"kind": {string(kind)}}, content)
}

func (c *Client) uploadPrompt(ctx context.Context, name, text string) (wire.Prompt, error) {
	if len(text) > sandbox.MaxPromptBytes {
		return wire.Prompt{}, sandbox.CodeInvalid.Errorf("the prompt is over the limit of %s", sandbox.Size(sandbox.MaxPromptBytes))
	}
	uploaded, err := c.upload(ctx, name, wire.UploadPrompt, strings.NewReader(text))
	return wire.Prompt{Upload: uploaded.Checksum, Preview: uploaded.Preview}, err
}

// uploadSpec uploads the local paths of a spec, and returns what the user should know of them.
func (c *Client) uploadSpec(ctx context.Context, name string, spec sandbox.Spec, o options) (uploads sandbox.Uploads, notices []string, err error) {
	if err := cmp.Or(sandbox.ValidateName(name), spec.Validate()); err != nil || o.uploads != nil {
		return *cmp.Or(o.uploads, &uploads), nil, err
	}
	if spec.RepoIsURL() {
		spec.Repo = ""
	}
	for _, file := range []struct {
		path     string
		open     func(context.Context, string) (localfiles.Upload, error)
		checksum *string
	}{
		{spec.Setup, localfiles.Script, &uploads.Setup},
		{spec.AgentConfig, localfiles.AgentConfig, &uploads.AgentConfig},
		{spec.Repo, localfiles.Repository, &uploads.Repo},
	} {
		if file.path == "" {
			continue
		}
		content, err := file.open(ctx, file.path)
		if err != nil {
			return uploads, nil, err
		}
		uploaded, err := c.upload(ctx, name, wire.UploadFile, content)
		if *file.checksum, notices = uploaded.Checksum, append(notices, content.Notices...); err != nil {
			return uploads, nil, err
		}
	}
	return uploads, notices, nil
}
