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

// frames sends a command's output.
type frames struct {
	mu      sync.Mutex
	encoder *json.Encoder
	ended   bool
}

func (f *frames) send(frame guestapi.Frame) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ended {
		return io.ErrClosedPipe
	}
	f.ended = frame.Exit != nil
	return f.encoder.Encode(frame)
}

type writerFunc func([]byte) error

func (f writerFunc) Write(p []byte) (int, error) { return len(p), f(p) }

func (f *frames) stdout() io.Writer {
	return writerFunc(func(p []byte) error { return f.send(guestapi.Frame{Stdout: p}) })
}

func (f *frames) stderr() io.Writer {
	return writerFunc(func(p []byte) error { return f.send(guestapi.Frame{Stderr: p}) })
}

// exec kills the command if its caller goes away.
func (s *server) exec(ctx context.Context, in guestapi.ExecInput, input io.Reader, output io.Writer) error {
	if len(in.Command) == 0 {
		return sandbox.CodeInvalid.Errorf("there is no command to run")
	}
	leave, err := s.gate.enter(false)
	if err != nil {
		return err
	}
	defer leave()
	if _, err := output.Write(nil); err != nil {
		return err
	}
	out, env := &frames{encoder: json.NewEncoder(output)}, s.variables(nil)
	run := s.runOnPipes
	if in.Terminal != nil {
		env["TERM"] = cmp.Or(in.Terminal.Term, "xterm")
		run = func(cmd *exec.Cmd, input io.Reader, out *frames) error {
			return s.runOnTerminal(cmd, *in.Terminal, input, out)
		}
	}
	cmd := s.command(ctx, env, in.Command...)
	if err := run(cmd, input, out); cmd.ProcessState == nil {
		return sandbox.CodeFailed.Errorf("the command could not be started: %v", err)
	}
	return out.send(guestapi.Frame{Exit: new(exitCode(cmd.ProcessState))})
}

func (s *server) runOnPipes(cmd *exec.Cmd, input io.Reader, out *frames) error {
	stdin, toStdin, stdinErr := os.Pipe()
	stdout, stdoutErr := s.newCapture(out.stdout())
	stderr, stderrErr := s.newCapture(out.stderr())
	if err := errors.Join(stdinErr, stdoutErr, stderrErr); err != nil {
		return err
	}
	defer toStdin.Close()
	defer stdin.Close()
	defer stdout.finish()
	defer stderr.finish()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout.writer, stderr.writer
	go feedStdin(input, toStdin, func(frame guestapi.Frame) {
		if frame.CloseStdin {
			_ = toStdin.Close()
		}
	})
	_ = stdin.Chown(s.account.UID, s.account.GID) // only opening /dev/stdin needs it
	return cmd.Run()
}

func (s *server) runOnTerminal(cmd *exec.Cmd, size guestapi.Terminal, input io.Reader, out *frames) error {
	terminal, inside, err := pty.Open()
	if err != nil {
		return err
	}
	defer terminal.Close()
	resize := func(size guestapi.Terminal) error {
		return pty.Setsize(terminal, &pty.Winsize{Rows: size.Rows, Cols: size.Cols})
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Setctty = inside, inside, inside, true
	err = errors.Join(resize(size), inside.Chown(s.account.UID, -1))
	if err == nil {
		err = cmd.Start()
	}
	_ = inside.Close() // the command has its own
	if err != nil {
		return err
	}
	go feedStdin(input, terminal, func(frame guestapi.Frame) {
		if frame.Resize != nil {
			_ = resize(*frame.Resize) // the old size will do
		}
	})
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(out.stdout(), terminal) // a terminal ends in an error
	}()
	err = cmd.Wait()
	select {
	case <-drained:
	case <-time.After(time.Second): // a background process keeps the terminal open
	}
	return err
}

// feedStdin reads to the end even if the command does not, so that a caller that leaves is noticed.
func feedStdin(input io.Reader, stdin io.Writer, control func(guestapi.Frame)) {
	defer control(guestapi.Frame{CloseStdin: true})
	for decoder := json.NewDecoder(input); ; {
		var frame guestapi.Frame
		if decoder.Decode(&frame) != nil {
			return
		}
		_, _ = stdin.Write(frame.Stdin)
		control(frame)
	}
}
