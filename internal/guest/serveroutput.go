package guest

import (
	"context"
	"io"
	"time"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/transcript/mask"
)

// serverOutput is what the processes that a run of setup left behind print after that run.
type serverOutput struct {
	secrets *secrets
	masker  mask.Stream
	// alreadyShown counts the bytes in masker that are the end of setup's own output.
	alreadyShown int
	kept         ring
	// ended is closed once no process can print any more.
	ended chan struct{}
}

// keep reads a pipe until its last writer has gone. It goes on with the masker of setup's own output,
// so that a secret which began there is still recognised.
func (o *serverOutput) keep(pipe io.ReadCloser, masker mask.Stream, alreadyShown int) {
	defer close(o.ended)
	defer pipe.Close()
	o.masker = masker
	o.alreadyShown = alreadyShown
	_, _ = io.Copy(o, pipe) // a pipe that fails has ended too
	o.store(o.masker.Flush())
}

func (o *serverOutput) Write(p []byte) (int, error) {
	o.store(o.masker.Push(o.secrets.masks(), p))
	return len(p), nil
}

func (o *serverOutput) store(masked []byte) {
	skipped := min(o.alreadyShown, len(masked))
	o.alreadyShown -= skipped
	o.kept.add(masked[skipped:])
}

func (s *server) sendServerOutput(_ context.Context, in guestapi.ServerOutputInput, _ io.Reader, w io.Writer) error {
	run, err := s.findSetup(in.Run)
	if err != nil {
		return err
	}
	encoded, err := run.servers.kept.since(in.From).Encode()
	if err != nil {
		return err
	}
	_, err = io.Copy(w, encoded)
	return err
}

// lastOutputGrace bounds the wait for a pipe that something outside the sandbox's processes holds open.
const lastOutputGrace = time.Second

// awaitLastServerOutput returns once all that the servers printed has been read. They must have ended.
func (s *server) awaitLastServerOutput() {
	s.mu.Lock()
	run := s.latestSetup
	s.mu.Unlock()
	if run == nil {
		return
	}
	select {
	case <-run.servers.ended:
	case <-time.After(lastOutputGrace):
	}
}
