package starter

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/client/localfiles"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

func (c *Client) upload(ctx context.Context, name string, query url.Values, content io.Reader) (api.Uploaded, error) {
	if err := sandbox.ValidateName(name); err != nil {
		return api.Uploaded{}, err
	}
	return call[api.Uploaded](ctx, c, http.MethodPost, sandboxPath(name)+"/uploads", query, content)
}

// uploadText uploads text, in which the worker masks the secrets of its destination.
func (c *Client) uploadText(
	ctx context.Context, name string, to api.Destination, kind api.UploadKind, text string,
) (api.Uploaded, error) {
	if kind == api.UploadPrompt && len(text) > sandbox.MaxPromptBytes {
		limit := sandbox.Size(sandbox.MaxPromptBytes)
		return api.Uploaded{}, sandbox.CodeInvalid.Errorf("the prompt is over the limit of %s", limit)
	}
	query := url.Values{"kind": {string(kind)}, "conversation": {to.Conversation}, "from": {to.From}}
	return c.upload(ctx, name, query, strings.NewReader(text))
}

func (c *Client) uploadPrompt(ctx context.Context, ref sandbox.Ref, text string) (wire.Prompt, error) {
	uploaded, err := c.uploadText(ctx, ref.Sandbox, api.Destination{Conversation: ref.Name()}, api.UploadPrompt, text)
	return wire.Prompt{Upload: uploaded.Checksum, Preview: uploaded.Preview}, err
}

// maskTitle has the worker mask a title, which goes into Temporal's history as part of a request.
func (c *Client) maskTitle(ctx context.Context, name, title string, to api.Destination) (string, error) {
	if title == "" {
		return "", nil
	}
	if err := sandbox.ValidateName(name); err != nil {
		return "", err
	}
	body, err := json.Marshal(api.MaskInput{Text: title, Destination: to})
	if err != nil {
		return "", err
	}
	masked, err := call[api.MaskResult](ctx, c, http.MethodPost, sandboxPath(name)+"/mask", nil, bytes.NewReader(body))
	if sandbox.CodeOf(err) == sandbox.CodeNotFound {
		// A worker of an earlier release has no such route.
		return title, nil
	}
	return masked.Text, err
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
		uploaded, err := c.upload(ctx, name, url.Values{"kind": {string(api.UploadFile)}}, content)
		if *file.checksum, notices = uploaded.Checksum, append(notices, content.Notices...); err != nil {
			return uploads, nil, err
		}
	}
	return uploads, notices, nil
}
