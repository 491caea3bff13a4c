package guest

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/respawn/respawn/internal/guest/sshd"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

const (
	// sshGrace is how long the server of a connection whose caller has left gets to remove its sockets.
	sshGrace = 2 * time.Second
	// maxSSHInput bounds the line that a connection's server starts with.
	maxSSHInput = 4 << 10
)

// ssh has a child serve the connection. So all that a client does, with files and sockets too, is done as the
// sandbox's user, and a quiesce ends the connection as it ends any process.
func (s *server) ssh(ctx context.Context, in guestapi.SSHInput, input io.Reader, output io.Writer) error {
	leave, err := s.gate.enter()
	if err != nil {
		return err
	}
	defer leave()
	input, err = guestapi.WithLine(in, input)
	if err != nil {
		return err
	}

	cmd := s.newChild(ctx, s.childEnv(nil), s.executable, "ssh")
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGHUP) }
	cmd.WaitDelay = sshGrace
	var stderr tail
	cmd.Stderr = &stderr
	stdout, err := startWithStreams(cmd, input)
	if err != nil {
		return sandbox.CodeFailed.Errorf("the SSH server could not be started: %v", err)
	}
	defer stdout.Close()
	exited := make(chan error, 1)
	go func() {
		exited <- cmd.Wait()
		// A write to a client that has died may never return, and must not keep the sandbox awake.
		leave()
	}()

	if _, err := io.Copy(output, stdout); err != nil {
		return err
	}
	if err := <-exited; err != nil {
		reason := strings.TrimPrefix(stderr.text(s.secrets), "respawn-guest: ")
		return sandbox.CodeFailed.Errorf("the SSH connection has ended: %s", cmp.Or(reason, err.Error()))
	}
	return nil
}

// startWithStreams starts a command whose Wait waits neither for its input to end nor for its output to be read.
func startWithStreams(cmd *exec.Cmd, input io.Reader) (stdout io.ReadCloser, err error) {
	stdout, commandSide, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer commandSide.Close()
	cmd.Stdout = commandSide
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, errors.Join(err, stdout.Close())
	}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, stdout.Close())
	}
	go func() {
		defer stdin.Close()
		_, _ = io.Copy(stdin, input) // however it ends, the command sees the end of its input
	}()
	return stdout, nil
}

// serveSSH is the child's side of [server.ssh].
func serveSSH() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	input := bufio.NewReader(os.Stdin)
	in, err := guestapi.ReadLine[guestapi.SSHInput](input, maxSSHInput)
	if err != nil {
		return err
	}
	projectDir, err := os.Getwd()
	if err != nil {
		return err
	}
	// scp and editors send "~/name" to sftp as "name". Like OpenSSH, this takes / for a home that is not there.
	if os.Chdir(os.Getenv("HOME")) != nil {
		if err := os.Chdir("/"); err != nil {
			return err
		}
	}
	server, err := sshd.New(in.HostKeySeed, projectDir)
	if err != nil {
		return err
	}
	err = server.Serve(ctx, input, os.Stdout)
	if signalled := ctx.Err() != nil; signalled {
		return errors.New("the sandbox is being stopped or restarted")
	}
	return err
}
