// Package pod is what the guest program does in a Kubernetes pod besides being the guest: it is the first process, and
// it starts, pauses and halts the others. See [guestapi.PodCommand].
package pod

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/respawn/respawn/internal/guest/procs"
	"github.com/respawn/respawn/internal/guestapi"
)

// ControlSocket is where the first process takes commands.
const ControlSocket = guestapi.PodGuestDir + "/init.sock"

// haltGrace is how long processes get to end by themselves.
const haltGrace = 2 * time.Second

// supervisor is the state of a pod's first process. One goroutine has it.
type supervisor struct {
	guestFlags []string
	// guestPID is 0 while the guest is halted.
	guestPID int
	// hasStarted says that the pod has had a guest, and so has its workspace to itself.
	hasStarted bool
	// release is nil unless the processes are paused.
	release func()
}

// Init takes commands until the pod is deleted or its guest ends by itself.
func Init(listener net.Listener, guestFlags []string) error {
	// Otherwise the processes that this ends and freezes would be others than the sandbox's.
	if os.Getpid() != 1 {
		return errors.New("the pod shares its processes with others")
	}
	childEnded := make(chan os.Signal, 1)
	signal.Notify(childEnded, syscall.SIGCHLD)
	deleted := make(chan os.Signal, 1)
	signal.Notify(deleted, syscall.SIGTERM, syscall.SIGINT)
	callers := accept(listener)

	s := &supervisor{guestFlags: guestFlags}
	for {
		select {
		case caller := <-callers:
			s.answer(caller)
		case <-childEnded:
			if guestHasEnded := s.reap(); guestHasEnded {
				return errors.New("the guest has ended")
			}
		case <-deleted:
			return s.halt()
		}
	}
}

func accept(listener net.Listener) <-chan net.Conn {
	callers := make(chan net.Conn)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			callers <- conn
		}
	}()
	return callers
}

// answer runs one command, and sends back why it failed, or "".
func (s *supervisor) answer(caller net.Conn) {
	defer caller.Close()
	_ = caller.SetReadDeadline(time.Now().Add(5 * time.Second)) // A socket that is open takes a deadline.
	var command guestapi.PodCommand
	if json.NewDecoder(caller).Decode(&command) != nil {
		return
	}
	failure := ""
	if err := s.run(command); err != nil {
		failure = err.Error()
	}
	_ = json.NewEncoder(caller).Encode(failure) // A caller that has left asks again.
}

// Ask has the first process run a command.
func Ask(conn net.Conn, command guestapi.PodCommand) error {
	if err := json.NewEncoder(conn).Encode(command); err != nil {
		return err
	}
	var failure string
	if err := json.NewDecoder(conn).Decode(&failure); err != nil {
		return err
	}
	if failure != "" {
		return errors.New(failure)
	}
	return nil
}

func (s *supervisor) run(command guestapi.PodCommand) error {
	switch command {
	case guestapi.PodStart:
		return s.start()
	case guestapi.PodHalt:
		return s.halt()
	case guestapi.PodPause:
		s.pause()
	case guestapi.PodThaw:
		s.thaw()
	default:
		return fmt.Errorf("unknown command %q", command)
	}
	return nil
}

func (s *supervisor) start() error {
	if s.guestPID != 0 {
		s.thaw() // A worker has marked a paused pod as halted, and died before it could halt it.
		return nil
	}
	args := append([]string{guestapi.PodGuest, "serve"}, s.guestFlags...)
	if !s.hasStarted {
		if err := lockWorkspace(); err != nil {
			return err
		}
		args = append(args, "--new-system")
	}
	// Nothing waits for the process but [supervisor.reap].
	attributes := &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}}
	pid, err := syscall.ForkExec(args[0], args, attributes)
	if err != nil {
		return fmt.Errorf("start the guest: %w", err)
	}
	s.guestPID = pid
	s.hasStarted = true
	return nil
}

func (s *supervisor) halt() error {
	s.thaw()
	s.guestPID = 0
	if !procs.End(sandboxProcesses, haltGrace) {
		return errors.New("some of the sandbox's processes cannot be ended")
	}
	// The folder itself is a mount, and stays.
	entries, err := os.ReadDir(guestapi.PodRunDir)
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(guestapi.PodRunDir, entry.Name())))
	}
	return err
}

// pause freezes the guest too, so that its deadlines stand still.
func (s *supervisor) pause() {
	if s.release == nil {
		s.release = procs.Hold(sandboxProcesses)
	}
}

func (s *supervisor) thaw() {
	if s.release != nil {
		s.release()
		s.release = nil
	}
}

// reap collects every child that has ended, orphans too, and reports whether the guest is among them.
func (s *supervisor) reap() (guestHasEnded bool) {
	for {
		pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if err != nil || pid == 0 {
			return guestHasEnded
		}
		guestHasEnded = guestHasEnded || pid == s.guestPID
	}
}

func sandboxProcesses() []int { return procs.InContainer(guestapi.PodGuest) }
