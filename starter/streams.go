package starter

import (
	"context"
	"io"
	"net/http"
	"net/url"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/guestapi"
)

// Forward joins a connection to a loopback port in a sandbox, until the far end closes. It resumes
// a sandbox that is not running.
func (c *Client) Forward(ctx context.Context, name string, port uint16, conn io.ReadWriter) error {
	firstLine, err := guestapi.WithLine(port, nil)
	if err != nil {
		return err
	}
	return c.join(ctx, api.SandboxPath(name)+"/port-stream", io.MultiReader(firstLine, conn), conn)
}

// SSH joins a connection, whose other end is an SSH client, to a sandbox's SSH server, until either closes. The
// server asks for no login. It resumes a sandbox that is not running.
func (c *Client) SSH(ctx context.Context, name string, conn io.ReadWriter) error {
	return c.join(ctx, api.SandboxPath(name)+"/ssh-stream", conn, conn)
}

// SSHHostKey returns the public key of a sandbox's SSH server, as in "ssh-ed25519 AAAA...". It wakes no sandbox.
func (c *Client) SSHHostKey(ctx context.Context, name string) (string, error) {
	key, err := get[api.SSHHostKey](ctx, c, api.SandboxPath(name)+"/ssh-host-key", nil)
	return key.PublicKey, err
}

// join sends input to a route while it copies the answer to output, until the answer ends.
func (c *Client) join(ctx context.Context, path string, input io.Reader, output io.Writer) error {
	// Unlike a read of input, one of the pipe can be ended.
	body, toBody := io.Pipe()
	defer body.Close()
	go func() {
		_, err := io.Copy(toBody, input)
		_ = toBody.CloseWithError(err)
	}()
	answer, err := c.open(ctx, httpRequest{method: http.MethodPost, path: path, body: body})
	if err != nil {
		return err
	}
	defer answer.Close()
	_, err = io.Copy(output, answer)
	return err
}

// CopyOut returns a path of a sandbox as a tar whose first entry, ".", is that path. A relative one
// starts in the project folder. From a sandbox that is not running, it reads the newest checkpoint.
// Trust the tar no more than the agent.
func (c *Client) CopyOut(ctx context.Context, name, path string) (io.ReadCloser, error) {
	query := url.Values{"path": {path}}
	return c.open(ctx, httpRequest{method: http.MethodGet, path: api.SandboxPath(name) + "/files", query: query})
}

// CopyIn unpacks a tar at a path of a sandbox or, if that is a folder and base is set, as base within it.
func (c *Client) CopyIn(ctx context.Context, name, path, base string, archive io.Reader) error {
	_, err := call[struct{}](ctx, c, httpRequest{
		method: http.MethodPut,
		path:   api.SandboxPath(name) + "/files",
		query:  url.Values{"path": {path}, "name": {base}},
		body:   archive,
	})
	return err
}

// Bundle writes a git bundle whose ref refs/heads/work has the sandbox's commits, and its uncommitted
// work as one more. It leaves out what is reachable from the commits in have.
func (c *Client) Bundle(ctx context.Context, w io.Writer, name string, have []string) error {
	return c.download(ctx, w, api.SandboxPath(name)+"/bundle", url.Values{"have": have})
}
