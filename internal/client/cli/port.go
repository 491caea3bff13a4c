package cli

import (
	"context"
	"net"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) port() *cobra.Command {
	return &cobra.Command{
		Use:   "port BOX [LOCAL:]PORT",
		Short: "Open a sandbox's port on this machine",
		Long: "Forward a port of this machine's loopback to one of a sandbox's, until Ctrl-C. It carries on\n" +
			"after a restart or a recycle, as does a server that setup.sh starts. A LOCAL of 0 is any free port.",
		Example:           "  respawn port web 3000\n  respawn port web 8080:3000",
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: completeArgs(sandboxNames),
		RunE: withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, args []string) error {
			local, remote, err := parsePorts(args[0])
			if err != nil {
				return err
			}
			return a.forwardPort(ctx, client, ref.Sandbox, local, remote)
		}),
	}
}

// parsePorts reads LOCAL:PORT, or one port that stands for both.
func parsePorts(text string) (local, remote uint16, err error) {
	localText, remoteText, hasBoth := strings.Cut(text, ":")
	if !hasBoth {
		remoteText = localText
	}
	localPort, localErr := strconv.ParseUint(localText, 10, 16)
	remotePort, remoteErr := strconv.ParseUint(remoteText, 10, 16)
	if localErr != nil || remoteErr != nil || remotePort == 0 {
		return 0, 0, sandbox.CodeInvalid.Errorf("%q is not a port: write 3000, or 8080:3000", text)
	}
	return uint16(localPort), uint16(remotePort), nil
}

func (a *app) forwardPort(ctx context.Context, client *starter.Client, name string, local, remote uint16) error {
	// No port is opened for a sandbox that does not exist.
	if _, err := client.Status(ctx, name); err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(local)})
	if err != nil {
		return sandbox.CodeConflict.Errorf(
			"%v; choose another local port, as in: respawn port %s 0:%d", err, name, remote)
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })

	url := "http://" + listener.Addr().String()
	printPlain := func() { a.stdout.Printf("%s is port %d of %s\n", url, remote, name) }
	if err := show(a, map[string]string{"url": url}, printPlain); err != nil {
		return err
	}

	// Connections wake the sandbox one at a time, so that their progress displays do not mix.
	var waking sync.Mutex
	return a.serveConnections(ctx, listener, func(conn net.Conn) error {
		waking.Lock()
		err := a.wake(ctx, client, name)
		waking.Unlock()
		if err != nil {
			return err
		}
		return client.Forward(ctx, name, remote, conn)
	})
}

// serveConnections handles each connection in a goroutine of its own, until Ctrl-C.
func (a *app) serveConnections(ctx context.Context, listener net.Listener, handle func(net.Conn) error) error {
	for {
		conn, err := listener.Accept()
		if ctx.Err() != nil {
			return nil //nolint:nilerr // Ctrl-C is the normal way to end it.
		}
		if err != nil {
			return err
		}
		go func() {
			defer conn.Close()
			err := handle(conn)
			// An error with no code is a broken connection, which is too common to be worth a message.
			if sandbox.CodeOf(err) != "" && ctx.Err() == nil {
				a.printError(err)
			}
		}()
	}
}
