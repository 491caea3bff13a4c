// Package guest is the program respawn-guest, which is the main process of a sandbox. It answers
// the calls of guestapi: it runs setup, speaks ACP to the agents, journals each turn, and packs and
// unpacks files. It outlives workers, so a turn goes on while none is up.
//
// Start with server.go, which lists the calls. A server has conversations, a conversation has at
// most one running agent, and an agent works in turns, each of which has a journal.
package guest

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/gateway"
	"github.com/respawn/respawn/internal/guest/repo"
	"github.com/respawn/respawn/internal/guest/scripted"
	"github.com/respawn/respawn/internal/guestapi"
)

// Main runs one of the guest binary's commands.
func Main(args []string) error {
	if len(args) == 0 {
		return errors.New("this program runs inside sandboxes; you want respawn")
	}
	command, args := args[0], args[1:]
	switch {
	case command == "serve":
		return serve(args)
	case command == "gateway":
		return gateway.Main(args)
	case command == "dial" && len(args) == 1:
		return dial(args[0])
	case command == "pod" && len(args) > 0:
		return podCommand(guestapi.PodCommand(args[0]), args[1:])
	case command == "scripted-agent":
		scripted.Run(context.Background(), os.Stdin, os.Stdout)
		return nil
	case command == "scripted-terminal":
		return scripted.RunTerminal(context.Background(), strings.Join(args, ""))
	case command == "environment":
		return json.NewEncoder(os.Stdout).Encode(os.Environ())
	case command == "git-credential" && len(args) == 2:
		return gitCredential(args[0], args[1])
	case command == "git-hook" && len(args) > 0:
		return gitHookCommand(args[0], args[1:])
	case command == "mend-git" && len(args) == 1:
		return mendGitCommand(args[0])
	case command == "repo" && len(args) == 1:
		return doRepoTask(repoTask(args[0]))
	case command == "ssh":
		return serveSSH()
	case command == "lfs-clean":
		return repo.LFSClean(context.Background(), os.Stdout, os.Stdin)
	case command == "lfs-smudge":
		return repo.LFSSmudge(context.Background(), os.Stdout, os.Stdin)
	case command == "recorded-clean":
		return repo.RecordedClean(context.Background(), os.Stdout, os.Stdin)
	default:
		return fmt.Errorf("unknown command %q", command)
	}
}

// options are the flags of the serve command.
type options struct {
	workspaceDir string
	stateDir     string
	runDir       string
	socket       string
	marker       string
	user         string
	family       string
	serveStdio   bool
	exportsDir   string
	newSystem    bool
	// overlay is zero unless the workspace is one.
	overlay checkpoint.Overlay
}

func parseOptions(args []string) (options, error) {
	var o options
	flags := flag.NewFlagSet("serve", flag.ContinueOnError)
	flags.StringVar(&o.workspaceDir, "workspace", "", "the workspace volume")
	flags.StringVar(&o.stateDir, "state", "", "the state volume")
	flags.StringVar(&o.runDir, "run", "", "a folder for what must not outlive this process")
	flags.StringVar(&o.socket, "socket", "", "where to listen")
	flags.StringVar(&o.marker, "marker", "", "what marks the workspace volume as whole")
	flags.StringVar(&o.user, "user", "", "the user that children run as")
	flags.StringVar(&o.family, "family", "", "the variable that marks the sandbox's processes, outside a container")
	flags.BoolVar(&o.serveStdio, "stdio", false, "serve on standard input and output too")
	flags.StringVar(&o.exportsDir, "exports", "", "a mount for an install's exports, where / may not be writable")
	flags.BoolVar(&o.newSystem, "new-system", false, "the container lacks what an earlier one of its name had")
	flags.StringVar(&o.overlay.LayerID, "lower-layer", "", "the layer that the workspace is an overlay on")
	flags.StringVar(&o.overlay.Lower, "lower", "", "that overlay's lower folder")
	flags.StringVar(&o.overlay.Upper, "upper", "", "that overlay's upper folder")
	err := flags.Parse(args)
	return o, err
}

// serve answers workers until a signal ends the guest.
func serve(args []string) error {
	opts, err := parseOptions(args)
	if err != nil {
		return err
	}
	s, err := newServer(opts)
	if err != nil {
		return err
	}
	listener, err := listenPrivately(opts.socket)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	err = s.serve(listener)
	if signalled := ctx.Err() != nil; signalled {
		return nil
	}
	return err
}

// listenPrivately makes a socket that only the guest's own user can connect to.
func listenPrivately(socket string) (*net.UnixListener, error) {
	_ = os.Remove(socket) // a guest that was killed leaves its socket behind
	previousUmask := syscall.Umask(0o077)
	defer syscall.Umask(previousUmask)
	return net.ListenUnix("unix", &net.UnixAddr{Name: socket})
}
