package starter

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/client/pull"
	"github.com/respawn/respawn/sandbox"
)

// PullOptions changes what [Client.Pull] does.
type PullOptions struct {
	// Dir is a folder of the repository, by default the working directory.
	Dir string
	// Branch is by default respawn/BOX.
	Branch string
	// Force replaces the branch even if it has commits that the sandbox lacks.
	Force bool
}

// Pulled says where a branch is after a pull.
type Pulled struct {
	Branch  string `json:"branch"`
	Commit  string `json:"commit"`
	Subject string `json:"subject"`
	// Replaced is the commit that the branch was at, if that is no longer on the branch.
	Replaced string `json:"replaced,omitempty"`
	// Notices name what stays behind.
	Notices []string `json:"notices,omitempty"`
}

// Pull fetches a sandbox's commits, and its uncommitted work as one more, into a branch of a repository on this
// machine. It resumes the sandbox if need be, and the options are for that.
func (c *Client) Pull(ctx context.Context, name string, o PullOptions, given ...Option) (Pulled, error) {
	if err := sandbox.ValidateName(name); err != nil {
		return Pulled{}, err
	}
	pulled := Pulled{Branch: cmp.Or(o.Branch, "respawn/"+name)}
	result, err := pull.Into(ctx, cmp.Or(o.Dir, "."), pulled.Branch, o.Force, pull.Sandbox{
		OpenWork: func(have []string) (_ io.ReadCloser, err error) {
			if pulled.Notices, err = c.Wake(ctx, name, given...); err != nil {
				return nil, err
			}
			return c.openWork(ctx, name, have)
		},
		OpenFile: func(path string) (io.ReadCloser, error) { return c.CopyOut(ctx, name, path) },
	})
	pulled.Commit, pulled.Subject, pulled.Replaced = result.Commit, result.Subject, result.Replaced
	pulled.Notices = append(pulled.Notices, result.Notices...)
	if err == nil && result.Checkpoint != "" {
		// Without this, rm only warns of work that is safe, and a merge starts from an older base.
		query := url.Values{"checkpoint": {result.Checkpoint}, "commit": {result.Commit}}
		_ = c.mark(ctx, name, api.PulledTree, "applied", query)
	}
	return pulled, err
}

// openWork gives the bundle of a worker of the first release, which has no header, an empty one.
func (c *Client) openWork(ctx context.Context, name string, have []string) (io.ReadCloser, error) {
	worker, err := c.workerInfo(ctx)
	if err != nil {
		return nil, err
	}
	request := httpRequest{method: http.MethodGet, path: api.SandboxPath(name) + "/work", query: url.Values{"have": have}}
	if worker.Follows {
		return c.open(ctx, request)
	}
	request.path = api.SandboxPath(name) + "/bundle"
	bundle, err := c.open(ctx, request)
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.MultiReader(strings.NewReader("{}\n"), bundle), bundle}, nil
}
