package guest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/respawn/respawn/internal/guest/pod"
	"github.com/respawn/respawn/internal/guestapi"
)

// podCommand runs one of the commands that a worker has for a Kubernetes pod.
func podCommand(command guestapi.PodCommand, flags []string) error {
	switch command {
	case guestapi.PodInit:
		listener, err := listenPrivately(pod.ControlSocket)
		if err != nil {
			return err
		}
		return pod.Init(listener, flags)
	case guestapi.PodRequireConfinement:
		return awaitConfinement(command, flags)
	case guestapi.PodRequireIsolation:
		return awaitIsolation(flags)
	default:
		return answerWorker(command, flags)
	}
}

// answerWorker runs one of the commands that come through an exec.
func answerWorker(command guestapi.PodCommand, flags []string) error {
	go sendHeartbeats()
	switch command {
	case guestapi.PodDial:
		return dial(guestapi.PodSocket)
	case guestapi.PodDialGateway:
		return dial(guestapi.PodGatewaySocket)
	case guestapi.PodHelper:
		return serveOneWorker(flags)
	case guestapi.PodAwaitIsolation:
		return printVerdict(awaitIsolation(flags))
	case guestapi.PodAwaitConfinement:
		return printVerdict(awaitConfinement(command, flags))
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

func awaitIsolation(args []string) error {
	if len(args) != 1 {
		return errors.New("give a duration")
	}
	policyWait, err := time.ParseDuration(args[0])
	if err != nil {
		return err
	}
	return pod.AwaitIsolation(context.Background(), policyWait)
}

const (
	// gatewayWaitInCommand is under the minute that a worker gives a command.
	gatewayWaitInCommand = 45 * time.Second
	// gatewayWaitAtStart outlasts the replacement of a gateway whose node has died.
	gatewayWaitAtStart = 2 * time.Minute
)

func awaitConfinement(command guestapi.PodCommand, args []string) error {
	if len(args) != 3 {
		return errors.New("give the gateway's proxy address, its probe address and a duration")
	}
	policyWait, err := time.ParseDuration(args[2])
	if err != nil {
		return err
	}
	check := pod.ConfinementCheck{
		Proxy: args[0], Probe: args[1], PolicyWait: policyWait, GatewayWait: gatewayWaitInCommand,
	}
	if command == guestapi.PodRequireConfinement {
		check.IsExpected = true
		check.GatewayWait = gatewayWaitAtStart
	}
	return check.Await(context.Background())
}

// printVerdict turns what a wait for a policy has found into the answer for a worker.
func printVerdict(found error) error {
	answer := guestapi.PodDone
	switch {
	case errors.Is(found, pod.ErrNotConfined), errors.Is(found, pod.ErrNotIsolated):
		answer = guestapi.PodNotIsolated
	case errors.Is(found, pod.ErrNoGateway):
		answer = guestapi.PodNoGateway
	case found != nil:
		return found
	}
	_, err := fmt.Println(answer)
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
