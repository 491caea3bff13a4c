package sshd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"
)

// These are the payloads of a session's requests, as RFC 4254 lays them out.
type (
	ptyRequest struct {
		Term                      string
		Cols, Rows, Width, Height uint32
		Modes                     string
	}
	windowChange struct{ Cols, Rows, Width, Height uint32 }
	envRequest   struct{ Name, Value string }
	// textRequest has a command, the name of a subsystem or that of a signal.
	textRequest struct{ Text string }
	exitStatus  struct{ Code uint32 }
	exitSignal  struct {
		Name              string
		DumpedCore        bool
		Message, Language string
	}
)

var errRefused = errors.New("the request is refused")

// withPayload decodes a request's payload for its handler.
func withPayload[T any](request *ssh.Request, handle func(T) error) error {
	var payload T
	if err := ssh.Unmarshal(request.Payload, &payload); err != nil {
		return err
	}
	return handle(payload)
}

// session is a channel that runs one shell, command or sftp server.
type session struct {
	channel ssh.Channel
	login   login
	// env has the variables that the client has set.
	env []string
	// terminal is nil unless the client has asked for one.
	terminal *terminal
	// run is nil until the client has said what to run. It carries the streams to their end, and sends the exit status.
	run func()
	// pid is 0 unless a process is running.
	pid atomic.Int64
}

func serveSession(offer ssh.NewChannel, login login) {
	channel, requests, err := offer.Accept()
	if err != nil {
		return
	}
	s := &session{channel: channel, login: login}
	for request := range requests {
		wasStarted := s.isStarted()
		err := s.handle(request)
		// The reply must come before any output. If it cannot be sent, the channel has closed, and the loop ends.
		_ = request.Reply(err == nil, nil)
		if s.isStarted() && !wasStarted {
			go func() {
				defer channel.Close()
				s.run()
			}()
		}
	}
	if s.terminal != nil {
		s.terminal.hangUp()
	}
}

func (s *session) isStarted() bool { return s.run != nil }

func (s *session) handle(request *ssh.Request) error {
	switch request.Type {
	case "window-change":
		return withPayload(request, s.resize)
	case "signal":
		return withPayload(request, s.signal)
	}
	if s.isStarted() {
		return errRefused
	}
	switch request.Type {
	case "env":
		return withPayload(request, s.setEnv)
	case "pty-req":
		return withPayload(request, s.openTerminal)
	case "shell":
		return s.startShell()
	case "exec":
		return withPayload(request, func(command textRequest) error { return s.startShell("-c", command.Text) })
	case "subsystem":
		return withPayload(request, s.startSubsystem)
	}
	return errRefused
}

// setEnv refuses the locale, which OpenSSH sends unasked. Few images have it, and their programs would complain.
func (s *session) setEnv(variable envRequest) error {
	if variable.Name == "LANG" || strings.HasPrefix(variable.Name, "LC_") {
		return errRefused
	}
	s.env = append(s.env, variable.Name+"="+variable.Value)
	return nil
}

func (s *session) openTerminal(request ptyRequest) (err error) {
	if s.terminal != nil {
		return errRefused
	}
	s.terminal, err = openTerminal()
	if err != nil {
		return err
	}
	s.env = append(s.env, "TERM="+cmp.Or(request.Term, "xterm"), "SSH_TTY="+s.terminal.name())
	if os.Getenv("LANG") == "" {
		s.env = append(s.env, "LANG=C.UTF-8") // With no locale, a shell garbles typed text that is not ASCII.
	}
	return s.terminal.resize(request.Rows, request.Cols)
}

func (s *session) resize(size windowChange) error {
	if s.terminal == nil {
		return errRefused
	}
	return s.terminal.resize(size.Rows, size.Cols)
}

// signal reaches the whole process group, since a shell does not pass a signal on to its command.
func (s *session) signal(name textRequest) error {
	pid := int(s.pid.Load())
	signal := unix.SignalNum("SIG" + name.Text)
	if pid == 0 || signal == 0 {
		return errRefused
	}
	return syscall.Kill(-pid, signal)
}

// startShell accepts the request even if the shell cannot start, since a refusal has no room for the reason.
func (s *session) startShell(args ...string) error {
	cmd := s.login.command(s.env, args...)
	start := startOnPipes
	if s.terminal != nil {
		start = s.terminal.start
	}
	wait, err := start(cmd, s.channel)
	if err != nil {
		s.run = func() { s.fail(err) }
		return nil //nolint:nilerr // The client gets it on standard error.
	}
	s.pid.Store(int64(cmd.Process.Pid))
	s.run = func() {
		wait()
		s.pid.Store(0)
		s.reportExit(cmd.ProcessState)
	}
	return nil
}

// startOnPipes is as OpenSSH's server: wait returns once nothing has the command's output open, and a command whose
// client has left gets no signal. Editors count on that to keep their servers running.
func startOnPipes(cmd *exec.Cmd, channel ssh.Channel) (wait func(), err error) {
	stdin, stdinErr := cmd.StdinPipe()
	stdout, stdoutErr := cmd.StdoutPipe()
	stderr, stderrErr := cmd.StderrPipe()
	if err := errors.Join(stdinErr, stdoutErr, stderrErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return func() {
		// A copy fails when one end has gone. Closing its pipe tells the command, if that is the other end.
		go func() {
			defer stdin.Close()
			_, _ = io.Copy(stdin, channel)
		}()
		var output sync.WaitGroup
		output.Go(func() { copyAndClose(channel, stdout) })
		output.Go(func() { copyAndClose(channel.Stderr(), stderr) })
		output.Wait()
		_ = channel.CloseWrite()
		_ = cmd.Wait() // cmd.ProcessState says how it ended
	}, nil
}

func copyAndClose(to io.Writer, from io.ReadCloser) {
	defer from.Close()
	_, _ = io.Copy(to, from)
}

func (s *session) startSubsystem(name textRequest) error {
	if name.Text != "sftp" {
		return errRefused
	}
	server, err := sftp.NewServer(s.channel)
	if err != nil {
		return err
	}
	s.run = func() {
		if err := server.Serve(); err != nil {
			s.fail(err)
			return
		}
		s.sendExitStatus(0)
	}
	return nil
}

// The methods below ignore errors, which would only say that the client has left.

func (s *session) fail(err error) {
	_, _ = fmt.Fprintf(s.channel.Stderr(), "respawn: %v\n", err)
	s.sendExitStatus(1)
}

func (s *session) reportExit(state *os.ProcessState) {
	status, _ := state.Sys().(syscall.WaitStatus)
	if !status.Signaled() {
		s.sendExitStatus(state.ExitCode())
		return
	}
	name := strings.TrimPrefix(unix.SignalName(status.Signal()), "SIG")
	_, _ = s.channel.SendRequest("exit-signal", false, ssh.Marshal(exitSignal{Name: name, DumpedCore: status.CoreDump()}))
}

func (s *session) sendExitStatus(code int) {
	_, _ = s.channel.SendRequest("exit-status", false, ssh.Marshal(exitStatus{Code: uint32(code)}))
}
