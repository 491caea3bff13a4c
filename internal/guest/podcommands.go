package guest

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/respawn/respawn/internal/guest/pod"
	"github.com/respawn/respawn/internal/guestapi"
)

// podCommand runs one of the commands that a worker has for a Kubernetes pod.
func podCommand(command guestapi.PodCommand, flags []string) error {
	if command == guestapi.PodInit {
		listener, err := listenPrivately(pod.ControlSocket)
		if err != nil {
			return err
		}
		return pod.Init(listener, flags)
	}
	go sendHeartbeats()
	switch command {
	case guestapi.PodDial:
		return dial(guestapi.PodSocket)
	case guestapi.PodHelper:
		return serveOneWorker(flags)
	case guestapi.PodAwaitIsolation:
		return printIsolation()
	default:
		return askInit(command)
	}
}

// sendHeartbeats also ends a command whose stream was cut with no end of file, since the write then raises SIGPIPE.
func sendHeartbeats() {
	for {
		_, _ = os.Stderr.WriteString(guestapi.PodHeartbeat)
		time.Sleep(guestapi.PodHeartbeatInterval)
	}
}

// serveOneWorker answers on standard input and output, until the worker hangs up.
func serveOneWorker(flags []string) error {
	opts, err := parseOptions(flags)
	if err != nil {
		return err
	}
	s, err := newServer(opts)
	if err != nil {
		return err
	}
	return guestapi.Serve(stdioConn{os.Stdin, os.Stdout}, s.routes())
}

func printIsolation() error {
	isolated, err := pod.AwaitIsolation(context.Background())
	if err != nil {
		return err
	}
	answer := guestapi.PodNotIsolated
	if isolated {
		answer = guestapi.PodDone
	}
	_, err = fmt.Println(answer)
	return err
}

func askInit(command guestapi.PodCommand) error {
	conn, err := awaitSocket(pod.ControlSocket)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := pod.Ask(conn, command); err != nil {
		return err
	}
	_, err = fmt.Println(guestapi.PodDone)
	return err
}
