package starter

import (
	"context"
	"io"
	"net/http"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/guestapi"
)

// Command is a command to run in a sandbox. A stream that is nil is empty, or discarded.
type Command struct {
	Args           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal, if set, runs it on a terminal, whose later sizes come from Resize.
	Terminal *Terminal
	Resize   <-chan Terminal
}

// Terminal is the size of a terminal, and its type as in $TERM.
type Terminal struct {
	Rows, Cols uint16
	Term       string
}

// Exec runs a command in the project folder with the agent's environment, and returns its exit
// code. It resumes a sandbox that is not running. Cancelling ctx kills the command.
func (c *Client) Exec(ctx context.Context, name string, command Command) (int, error) {
	stream := api.Command{
		Args:     command.Args,
		Stdin:    command.Stdin,
		Stdout:   command.Stdout,
		Stderr:   command.Stderr,
		Terminal: (*guestapi.Terminal)(command.Terminal),
		NextSize: command.nextSize,
	}
	return stream.Run(ctx, func(ctx context.Context, input io.Reader) (io.ReadCloser, error) {
		path := api.SandboxPath(name) + "/exec-stream"
		return c.open(ctx, httpRequest{method: http.MethodPost, path: path, body: input})
	})
}

func (c Command) nextSize(ctx context.Context) (guestapi.Terminal, bool) {
	select {
	case size, open := <-c.Resize:
		return guestapi.Terminal(size), open
	case <-ctx.Done():
		return guestapi.Terminal{}, false
	}
}
