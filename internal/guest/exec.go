package guest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/creack/pty"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// exec kills the command if its caller goes away.
func (s *server) exec(ctx context.Context, in guestapi.ExecInput, input io.Reader, output io.Writer) error {
	if len(in.Command) == 0 {
		return sandbox.CodeInvalid.Errorf("there is no command to run")
	}
	leave, err := s.gate.enter()
	if err != nil {
		return err
	}
	defer leave()
	if err := startResponse(output); err != nil {
		return err
	}
	frames := &frameSender{encoder: json.NewEncoder(output)}
	env := s.childEnv(nil)
	if in.Terminal != nil {
		env["TERM"] = cmp.Or(in.Terminal.Term, "xterm")
	}
	cmd := s.newChild(ctx, env, in.Command...)
	if in.Terminal != nil {
		err = s.runOnTerminal(cmd, *in.Terminal, input, frames)
	} else {
		err = s.runOnPipes(cmd, input, frames)
	}
	if cmd.ProcessState == nil {
		return sandbox.CodeFailed.Errorf("the command could not be started: %v", err)
	}
	return frames.send(guestapi.Frame{Exit: new(exitCode(cmd.ProcessState))})
}

// startResponse tells the caller of a stream that it was accepted, before there is any output.
func startResponse(output io.Writer) error {
	_, err := output.Write(nil)
	return err
}

func (s *server) runOnPipes(cmd *exec.Cmd, input io.Reader, frames *frameSender) error {
	stdinReader, stdinWriter, stdinErr := os.Pipe()
	stdout, stdoutErr := s.newCapture(frames.stdout())
	stderr, stderrErr := s.newCapture(frames.stderr())
	if err := errors.Join(stdinErr, stdoutErr, stderrErr); err != nil {
		return err
	}
	defer stdinWriter.Close()
	defer stdinReader.Close()
	defer stdout.finish()
	defer stderr.finish()
	cmd.Stdin = stdinReader
	cmd.Stdout = stdout.writer
	cmd.Stderr = stderr.writer
	go forwardInput(input, stdinWriter, func(frame guestapi.Frame) {
		if frame.CloseStdin {
			_ = stdinWriter.Close()
		}
	})
	_ = stdinReader.Chown(s.account.UID, s.account.GID) // only a command that opens /dev/stdin needs this
	return cmd.Run()
}

func (s *server) runOnTerminal(cmd *exec.Cmd, size guestapi.Terminal, input io.Reader, frames *frameSender) error {
	terminal, commandSide, err := pty.Open()
	if err != nil {
		return err
	}
	defer terminal.Close()
	if err := s.startOnTerminal(cmd, terminal, commandSide, size); err != nil {
		return err
	}
	go forwardInput(input, terminal, func(frame guestapi.Frame) {
		if frame.Resize != nil {
			_ = resizeTerminal(terminal, *frame.Resize) // the old size will do
		}
	})
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(frames.stdout(), terminal) // a terminal's output always ends in an error
	}()
	err = cmd.Wait()
	select {
	case <-drained:
	case <-time.After(time.Second): // a background process keeps the terminal open
	}
	return err
}

// startOnTerminal closes commandSide, of which the command gets a copy of its own.
func (s *server) startOnTerminal(cmd *exec.Cmd, terminal, commandSide *os.File, size guestapi.Terminal) error {
	defer commandSide.Close()
	if err := resizeTerminal(terminal, size); err != nil {
		return err
	}
	if err := commandSide.Chown(s.account.UID, -1); err != nil {
		return err
	}
	cmd.Stdin = commandSide
	cmd.Stdout = commandSide
	cmd.Stderr = commandSide
	cmd.SysProcAttr.Setctty = true
	return cmd.Start()
}

func resizeTerminal(terminal *os.File, size guestapi.Terminal) error {
	return pty.Setsize(terminal, &pty.Winsize{Rows: size.Rows, Cols: size.Cols})
}

// forwardInput writes each frame's bytes to stdin, and then passes the frame to control. It reads to
// the end even if the command does not, so that a caller that leaves is noticed.
func forwardInput(input io.Reader, stdin io.Writer, control func(guestapi.Frame)) {
	defer control(guestapi.Frame{CloseStdin: true})
	decoder := json.NewDecoder(input)
	for {
		var frame guestapi.Frame
		if err := decoder.Decode(&frame); err != nil {
			return
		}
		_, _ = stdin.Write(frame.Stdin)
		control(frame)
	}
}

// frameSender sends a command's output, and nothing after the frame that has its exit code.
type frameSender struct {
	mu      sync.Mutex
	encoder *json.Encoder
	ended   bool
}

func (f *frameSender) send(frame guestapi.Frame) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ended {
		return io.ErrClosedPipe
	}
	f.ended = frame.Exit != nil
	return f.encoder.Encode(frame)
}

func (f *frameSender) stdout() io.Writer {
	return writerFunc(func(p []byte) error { return f.send(guestapi.Frame{Stdout: p}) })
}

func (f *frameSender) stderr() io.Writer {
	return writerFunc(func(p []byte) error { return f.send(guestapi.Frame{Stderr: p}) })
}

type writerFunc func([]byte) error

func (f writerFunc) Write(p []byte) (int, error) { return len(p), f(p) }
