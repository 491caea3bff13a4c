// Package guest is the server inside a sandbox. It runs setup, is the ACP client, journals each
// turn, and packs and unpacks files. It outlives workers: a turn goes on while none is up.
package guest

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/respawn/respawn/internal/guest/scripted"
)

// Main runs one of the guest binary's commands.
func Main(args []string) error {
	if len(args) == 0 {
		return errors.New("this program runs inside sandboxes; you want respawn")
	}
	switch command, args := args[0], args[1:]; {
	case command == "serve":
		return serve(args)
	case command == "dial" && len(args) == 1:
		return dial(args[0])
	case command == "scripted-agent":
		scripted.Run(context.Background(), os.Stdin, os.Stdout)
		return nil
	case command == "environment":
		return json.NewEncoder(os.Stdout).Encode(os.Environ())
	case command == "git-credential" && len(args) == 2:
		return gitCredential(args[0], args[1])
	default:
		return fmt.Errorf("unknown command %q", command)
	}
}

func serve(args []string) error {
	var o options
	flags := flag.NewFlagSet("serve", flag.ContinueOnError)
	flags.StringVar(&o.workspace, "workspace", "", "the workspace volume")
	flags.StringVar(&o.state, "state", "", "the state volume")
	flags.StringVar(&o.run, "run", "", "a folder for what must not outlive this process")
	flags.StringVar(&o.socket, "socket", "", "where to listen")
	flags.StringVar(&o.marker, "marker", "", "what marks the workspace volume as whole")
	flags.StringVar(&o.user, "user", "", "the user that children run as")
	flags.StringVar(&o.family, "family", "", "the variable that marks the sandbox's processes, outside a container")
	flags.BoolVar(&o.stdio, "stdio", false, "serve on standard input and output too")
	if err := flags.Parse(args); err != nil {
		return err
	}
	s, err := newServer(o)
	if err != nil {
		return err
	}
	_ = os.Remove(o.socket) // one that was killed leaves it behind
	umask := syscall.Umask(0o077)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: o.socket})
	syscall.Umask(umask)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	if err := s.serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// dial joins standard input and output to the guest's socket, which may not be there just yet.
func dial(socket string) error {
	address := &net.UnixAddr{Name: socket}
	conn, err := net.DialUnix("unix", nil, address)
	for deadline := time.Now().Add(10 * time.Second); err != nil; conn, err = net.DialUnix("unix", nil, address) {
		if time.Now().After(deadline) {
			return err
		}
		time.Sleep(2 * time.Millisecond)
	}
	done := make(chan error)
	pump := func(w io.Writer, r io.Reader) {
		_, err := io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{r}, make([]byte, 256<<10))
		done <- err
	}
	go pump(conn, os.Stdin)
	go pump(os.Stdout, conn)
	return <-done
}
