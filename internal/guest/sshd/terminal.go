package sshd

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"
)

// maxUnreadOutput is more than a terminal holds.
const maxUnreadOutput = 256 << 10

// terminal is a session's pseudo-terminal.
type terminal struct {
	serverSide, commandSide *os.File
}

func openTerminal() (*terminal, error) {
	blocking, commandSide, err := pty.Open()
	if err != nil {
		return nil, err
	}
	defer blocking.Close()
	serverSide, err := interruptible(blocking)
	if err != nil {
		return nil, errors.Join(err, commandSide.Close())
	}
	return &terminal{serverSide: serverSide, commandSide: commandSide}, nil
}

// interruptible returns a copy of a file, whose reads end at a deadline and when it is closed.
func interruptible(file *os.File) (*os.File, error) {
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), file.Name()), nil
}

func (t *terminal) name() string { return t.commandSide.Name() }

func (t *terminal) resize(rows, cols uint32) error {
	return pty.Setsize(t.serverSide, &pty.Winsize{Rows: uint16(rows), Cols: uint16(cols)})
}

// hangUp has the kernel send SIGHUP to the shell, if that is still running.
func (t *terminal) hangUp() {
	_ = t.commandSide.Close()
	_ = t.serverSide.Close()
}

// start runs a command on the terminal. The function wait returns once the command has exited and its output is
// sent, even if a background process keeps the terminal open.
func (t *terminal) start(cmd *exec.Cmd, channel ssh.Channel) (wait func(), err error) {
	defer t.commandSide.Close()
	cmd.Stdin = t.commandSide
	cmd.Stdout = t.commandSide
	cmd.Stderr = t.commandSide
	cmd.SysProcAttr.Setctty = true
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return func() {
		// Both copies end in an error: the terminal's, the deadline's or that of a client which has left.
		go func() { _, _ = io.Copy(t.serverSide, channel) }()
		copied := make(chan struct{})
		go func() {
			defer close(copied)
			_, _ = io.Copy(channel, t.serverSide)
		}()
		_ = cmd.Wait() // cmd.ProcessState says how it ended
		_ = t.serverSide.SetReadDeadline(time.Now())
		<-copied
		_, _ = channel.Write(t.unreadOutput())
	}, nil
}

// unreadOutput reads the descriptor itself, because os.File's Read would wait for more.
func (t *terminal) unreadOutput() []byte {
	raw, err := t.serverSide.SyscallConn()
	if err != nil {
		return nil
	}
	output := make([]byte, maxUnreadOutput)
	length := 0
	_ = raw.Control(func(fd uintptr) { // it fails after a hang-up, when nobody wants the output
		for length < len(output) {
			n, _ := syscall.Read(int(fd), output[length:])
			if n <= 0 {
				return
			}
			length += n
		}
	})
	return output[:length]
}
