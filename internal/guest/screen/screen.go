// Package screen is a pseudo-terminal that outlives those who look at it. It is part of the guest.
//
// It keeps no picture. A viewer that comes later gets the terminal's modes, and the program is made to draw
// itself again by a change of size, as the agents' interfaces all do.
package screen

import (
	"bytes"
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/termmodes"
)

// Screen is the terminal of one program. It has at most one viewer.
type Screen struct {
	pty *os.File
	// drained is closed once the program's output has ended.
	drained chan struct{}

	mu         sync.Mutex
	modes      *termmodes.Tracker
	size       guestapi.Terminal
	lastOutput time.Time
	viewer     *Viewer
}

// Viewer is given the program's output.
type Viewer struct {
	// Output is closed after the last of it.
	Output chan []byte
	drop   context.CancelCauseFunc
}

// viewerBacklog is how many reads of output a viewer may lag behind.
const viewerBacklog = 1024

// errTooSlow has no code, so the client connects again, and gets the screen as it then is.
var errTooSlow = errors.New("the connection cannot keep up with the terminal")

// New takes over the terminal of a program that has just started, and returns its first viewer too.
// See [Screen.View] for drop.
func New(terminal *os.File, size guestapi.Terminal, drop context.CancelCauseFunc) (*Screen, *Viewer) {
	viewer := &Viewer{Output: make(chan []byte, viewerBacklog), drop: drop}
	s := &Screen{
		pty:        terminal,
		drained:    make(chan struct{}),
		modes:      termmodes.NewTracker(),
		size:       size,
		lastOutput: time.Now(),
		viewer:     viewer,
	}
	go s.readOutput()
	return s, viewer
}

// readOutput never waits for a viewer, so that the program goes on whatever becomes of that.
func (s *Screen) readOutput() {
	defer close(s.drained)
	buffer := make([]byte, 32<<10)
	for {
		n, err := s.pty.Read(buffer)
		if err != nil { // a terminal's output always ends in an error
			return
		}
		s.show(buffer[:n])
	}
}

func (s *Screen) show(output []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, _ = s.modes.Write(output) // it never fails
	s.lastOutput = time.Now()
	if s.viewer == nil {
		return
	}
	select {
	case s.viewer.Output <- bytes.Clone(output):
	default:
		s.viewer.drop(errTooSlow)
		s.viewer = nil
	}
}

// View replaces the viewer, and has the program draw itself for the new one. If the screen gives that up in
// turn, it calls drop with the reason.
func (s *Screen) View(size guestapi.Terminal, drop context.CancelCauseFunc) *Viewer {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.viewer != nil {
		s.viewer.drop(guestapi.ErrTakenOver)
	}
	s.viewer = &Viewer{Output: make(chan []byte, viewerBacklog), drop: drop}
	s.viewer.Output <- []byte(s.modes.Redo() + ansi.CursorHomePosition + ansi.EraseEntireScreen)
	s.size = size
	go s.provokeRedraw()
	return s.viewer
}

const (
	// redrawPause is how long a program is given to finish drawing, once it has begun.
	redrawPause = 300 * time.Millisecond
	// maxRedrawWait is how long it is given to begin.
	maxRedrawWait = 3 * time.Second
)

// provokeRedraw changes the width for a moment, since programs ignore a signal that leaves the size as it was.
func (s *Screen) provokeRedraw() {
	s.mu.Lock()
	s.setSize(guestapi.Terminal{Rows: s.size.Rows, Cols: max(s.size.Cols, 2) - 1})
	s.mu.Unlock()

	changedAt := time.Now()
	for s.QuietFor() > time.Since(changedAt) && time.Since(changedAt) < maxRedrawWait {
		time.Sleep(10 * time.Millisecond)
	}
	time.Sleep(redrawPause)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.setSize(s.size)
}

// Leave removes a viewer, unless another has taken its place.
func (s *Screen) Leave(viewer *Viewer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.viewer == viewer {
		s.viewer = nil
	}
}

// HasViewer reports whether someone is looking.
func (s *Screen) HasViewer() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.viewer != nil
}

// QuietFor is the time since the program last drew anything.
func (s *Screen) QuietFor() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.lastOutput)
}

// Write types keys.
func (s *Screen) Write(keys []byte) (int, error) { return s.pty.Write(keys) }

// Resize tells the program of a new size.
func (s *Screen) Resize(size guestapi.Terminal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.size = size
	s.setSize(size)
}

func (s *Screen) setSize(size guestapi.Terminal) {
	_ = pty.Setsize(s.pty, &pty.Winsize{Rows: size.Rows, Cols: size.Cols}) // the old size will do
}

// Close is for when the program has ended. It gives the viewer the last of the output. Nobody may view it afterwards.
func (s *Screen) Close() {
	select {
	case <-s.drained:
	case <-time.After(time.Second): // a background process keeps the terminal open
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.pty.Close()
	if s.viewer != nil {
		close(s.viewer.Output)
		s.viewer = nil
	}
}
