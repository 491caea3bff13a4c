package cli

import (
	"cmp"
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
		Use: "port BOX [LOCAL:]PORT", Short: "Open a sandbox's port on this machine",
		Long: "Forward a port of this machine's loopback to one of a sandbox's, until Ctrl-C. It carries on\n" +
			"after a restart or a recycle, as does a server that setup.sh starts. A LOCAL of 0 is any free port.",
		Example: "  respawn port web 3000\n  respawn port web 8080:3000",
		Args:    cobra.ExactArgs(2), ValidArgsFunction: completeFirst(sandboxNames),
		RunE: withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, args []string) error {
			local, remote, err := parsePorts(args[0])
			if err == nil {
				_, err = client.Status(ctx, ref.Sandbox)
			}
			if err != nil {
				return err
			}
			listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(local)})
			if err != nil {
				return sandbox.CodeConflict.Errorf("%v; choose another local port, as in: respawn port %s 0:%d", err, ref.Sandbox, remote)
			}
			context.AfterFunc(ctx, func() { _ = listener.Close() })
			address := "http://" + listener.Addr().String()
			if err := show(a, map[string]string{"url": address}, func() { a.out.Printf("%s is port %d of %s\n", address, remote, ref.Sandbox) }); err != nil {
				return err
			}
			var waking sync.Mutex
			return a.forward(ctx, listener, func(conn net.Conn) error {
				waking.Lock()
				err := a.wake(ctx, client, ref.Sandbox)
				waking.Unlock()
				if err != nil {
					return err
				}
				return client.Forward(ctx, ref.Sandbox, remote, conn)
			})
		}),
	}
}

func parsePorts(text string) (local, remote uint16, err error) {
	first, second, _ := strings.Cut(text, ":")
	from, fromErr := strconv.ParseUint(first, 10, 16)
	to, toErr := strconv.ParseUint(cmp.Or(second, text), 10, 16)
	if fromErr != nil || toErr != nil || to == 0 {
		return 0, 0, sandbox.CodeInvalid.Errorf("%q is not a port: write 3000, or 8080:3000", text)
	}
	return uint16(from), uint16(to), nil
}

func (a *app) forward(ctx context.Context, listener net.Listener, join func(net.Conn) error) error {
	for {
		conn, err := listener.Accept()
		if ctx.Err() != nil {
			return nil //nolint:nilerr // Ctrl-C is how it ends
		}
		if err != nil {
			return err
		}
		go func() {
			defer conn.Close()
			if err := join(conn); sandbox.CodeOf(err) != "" && ctx.Err() == nil { // connections break all the time
				a.complain(err)
			}
		}()
	}
}
