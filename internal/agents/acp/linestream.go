package acp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/respawn/respawn/sandbox"
)

// lineStream is a jsonrpc2.ObjectStream with one message a line.
type lineStream struct {
	io.WriteCloser
	scanner *bufio.Scanner
	// tooLong says that reading has ended at a message over the limit.
	tooLong atomic.Bool
}

func newLineStream(r io.Reader, w io.WriteCloser) *lineStream {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(nil, sandbox.MaxACPMessageBytes+len("\n"))
	return &lineStream{WriteCloser: w, scanner: scanner}
}

// Write takes any failure to mean that the peer has hung up.
func (s *lineStream) Write(line []byte) (int, error) {
	n, err := s.WriteCloser.Write(line)
	if err != nil {
		return n, fmt.Errorf("%w: %w", ErrClosed, err)
	}
	return n, nil
}

func (s *lineStream) WriteObject(message any) error { return json.NewEncoder(s).Encode(message) }

// ReadObject passes over lines that are no message, such as a banner that a wrapper script prints.
func (s *lineStream) ReadObject(message any) error {
	for s.scanner.Scan() {
		line := bytes.TrimSpace(s.scanner.Bytes())
		if !bytes.HasPrefix(line, []byte("{")) {
			continue
		}
		if err := json.Unmarshal(line, message); err == nil {
			return nil
		}
	}
	s.tooLong.Store(errors.Is(s.scanner.Err(), bufio.ErrTooLong))
	return io.EOF
}
