package cli

import (
	"context"
	"errors"
	"net"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/crypto/ssh"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// runOverSSH runs a command, or with no arguments a shell, and returns its exit code. It needs no ssh program.
func runOverSSH(
	ctx context.Context, client *starter.Client, name string, hostKey ssh.PublicKey, remote starter.Command,
) (int, error) {
	// The stream outlasts ctx, since it may have to carry Ctrl-C to the command.
	streamCtx, endStream := context.WithCancelCause(context.WithoutCancel(ctx))
	defer endStream(nil)
	near, far := net.Pipe()
	defer near.Close()
	go func() {
		defer far.Close()
		endStream(client.SSH(streamCtx, name, far))
	}()

	err := runSSHSession(ctx, near, hostKey, remote)
	if exit, exited := errors.AsType[*ssh.ExitError](err); exited {
		return exit.ExitStatus(), nil
	}
	// The stream's error says why the connection ended, and the session's only that it did.
	if cause := context.Cause(streamCtx); err != nil && sandbox.CodeOf(cause) != "" {
		return 0, cause
	}
	if ctx.Err() != nil {
		return 0, err
	}
	return 0, explainCutOff(err)
}

func runSSHSession(ctx context.Context, transport net.Conn, hostKey ssh.PublicKey, remote starter.Command) error {
	stopHangingUp := context.AfterFunc(ctx, func() { _ = transport.Close() })
	defer stopHangingUp()
	config := &ssh.ClientConfig{HostKeyCallback: ssh.FixedHostKey(hostKey)}
	conn, channels, requests, err := ssh.NewClientConn(transport, "", config)
	if err != nil {
		return err
	}
	session, err := ssh.NewClient(conn, channels, requests).NewSession()
	if err != nil {
		return err
	}
	session.Stdin = remote.Stdin
	session.Stdout = remote.Stdout
	session.Stderr = remote.Stderr
	if terminal := remote.Terminal; terminal != nil {
		if err := session.RequestPty(terminal.Term, int(terminal.Rows), int(terminal.Cols), nil); err != nil {
			return err
		}
		go func() {
			for size := range remote.Resize {
				_ = session.WindowChange(int(size.Rows), int(size.Cols)) // Wait reports a broken connection.
			}
		}()
	}
	if err := startSSHCommand(session, remote.Args); err != nil {
		return err
	}
	if remote.Terminal == nil {
		// A hang-up would leave this command running, so it gets the Ctrl-C. A second one ends this program.
		stopHangingUp()
		stopInterrupting := context.AfterFunc(ctx, func() { _ = session.Signal(ssh.SIGINT) })
		defer stopInterrupting()
	}
	return session.Wait()
}

// startSSHCommand takes one word for a line of the shell, as ssh does. Several are passed as they are, as by exec.
func startSSHCommand(session *ssh.Session, args []string) error {
	switch len(args) {
	case 0:
		return session.Shell()
	case 1:
		return session.Start(args[0])
	default:
		return session.Start(shellescape.QuoteCommand(args))
	}
}
