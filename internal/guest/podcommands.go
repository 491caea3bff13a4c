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
	if command == guestapi.PodInit {
		listener, err := listenPrivately(pod.ControlSocket)
		if err != nil {
			return err
		}
		return pod.Init(listener, flags)
	}
	if command == guestapi.PodRequireConfinement {
		return awaitConfinement(command, flags)
	}
	go sendHeartbeats()
	switch command {
	case guestapi.PodDial:
		return dial(guestapi.PodSocket)
	case guestapi.PodDialGateway:
		return dial(guestapi.PodGatewaySocket)
	case guestapi.PodHelper:
		return serveOneWorker(flags)
	case guestapi.PodAwaitIsolation:
		return printIsolation()
	case guestapi.PodAwaitConfinement:
		return printConfinement(flags)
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

func printConfinement(args []string) error {
	answer := guestapi.PodDone
	switch err := awaitConfinement(guestapi.PodAwaitConfinement, args); {
	case errors.Is(err, pod.ErrNotConfined):
		answer = guestapi.PodNotIsolated
	case errors.Is(err, pod.ErrNoGateway):
		answer = guestapi.PodNoGateway
	case err != nil:
		return err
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
