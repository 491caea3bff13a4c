package cli

import (
	"context"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) port() *cobra.Command {
	return &cobra.Command{
		Use:   "port BOX [LOCAL:]PORT...",
		Short: "Open a sandbox's ports on this machine",
		Long: "Forward ports of this machine's loopback to a sandbox's, until Ctrl-C. It carries on\n" +
			"after a restart or a recycle, as does a server that setup.sh starts. A LOCAL of 0 is any free port.",
		Example:           "  respawn port web 3000\n  respawn port web 8080:3000 5432",
		Args:              cobra.MinimumNArgs(2),
		ValidArgsFunction: completeArgs(sandboxNames),
		RunE: withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, args []string) error {
			forwards := make([]forward, len(args))
			for i, arg := range args {
				local, remote, err := parsePorts(arg)
				if err != nil {
					return err
				}
				if local != 0 && slices.ContainsFunc(forwards, func(f forward) bool { return f.local == local }) {
					return sandbox.CodeInvalid.Errorf("local port %d is given twice", local)
				}
				forwards[i] = forward{local: local, remote: remote}
			}
			return a.forwardPorts(ctx, client, ref.Sandbox, forwards)
		}),
	}
}

// forward joins a port of this machine to one of a sandbox's.
type forward struct {
	URL string `json:"url"`

	local, remote uint16
	listener      net.Listener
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

// forwardPorts opens all of the ports, or none.
func (a *app) forwardPorts(ctx context.Context, client *starter.Client, name string, forwards []forward) error {
	// No port is opened for a sandbox that does not exist, or that no connection could wake.
	box, err := client.Status(ctx, name)
	if err != nil {
		return err
	}
	if isArchived(box) {
		return sandbox.CodeConflict.Errorf(
			"sandbox %q is archived, so it has no ports; go on with: respawn fork %[1]s NEWBOX", name)
	}
	ctx, closeAll := context.WithCancel(ctx)
	defer closeAll()
	serving, ctx := errgroup.WithContext(ctx)
	for i := range forwards {
		if err := forwards[i].listen(ctx, name); err != nil {
			return err
		}
	}
	if err := a.showForwards(name, forwards); err != nil {
		return err
	}

	// Connections wake the sandbox one at a time, so that their progress displays do not mix.
	var waking sync.Mutex
	for _, f := range forwards {
		handle := func(conn net.Conn) error {
			waking.Lock()
			err := a.wake(ctx, client, name)
			waking.Unlock()
			if err != nil {
				return err
			}
			return client.Forward(ctx, name, f.remote, conn)
		}
		serving.Go(func() error { return a.serveConnections(ctx, f.listener, handle) })
	}
	return serving.Wait()
}

// listen opens the local port until ctx ends.
func (f *forward) listen(ctx context.Context, name string) error {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(f.local)})
	if err != nil {
		return sandbox.CodeConflict.Errorf(
			"%v; choose another local port, as in: respawn port %s 0:%d", err, name, f.remote)
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	f.listener = listener
	f.URL = "http://" + listener.Addr().String()
	return nil
}

func (a *app) showForwards(name string, forwards []forward) error {
	printPlain := func() {
		for _, f := range forwards {
			a.stdout.Printf("%s is port %d of %s\n", f.URL, f.remote, name)
		}
	}
	if len(forwards) == 1 {
		return show(a, forwards[0], printPlain)
	}
	return show(a, forwards, printPlain)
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
