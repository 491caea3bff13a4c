package engine_test

import (
	"context"
	"io"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

var errNodeSilent = runtimes.Outagef("the node does not answer")

// unreliable is a runtime whose containers run on while the streams to them fail.
type unreliable struct {
	runtimes.Runtime
	outage       atomic.Bool
	cutNextWrite atomic.Bool
}

func (r *unreliable) Dial(ctx context.Context, container string) (io.ReadWriteCloser, error) {
	if r.outage.Load() {
		return nil, errNodeSilent
	}
	stream, err := r.Runtime.Dial(ctx, container)
	return unreliableStream{ReadWriteCloser: stream, runtime: r}, err
}

type unreliableStream struct {
	io.ReadWriteCloser
	runtime *unreliable
}

func (s unreliableStream) Write(data []byte) (int, error) {
	if s.runtime.cutNextWrite.Swap(false) {
		_ = s.Close()
		return 0, io.ErrClosedPipe
	}
	return s.ReadWriteCloser.Write(data)
}

// runningUnreliably returns a host whose sandbox is up, and whose runtime has yet to fail.
func runningUnreliably(t *testing.T) (*host, *unreliable) {
	h := likePods(t)
	runtime := &unreliable{Runtime: h.Runtime.Runtime}
	h.Runtime = &runtimes.Guests{Runtime: runtime}
	h.create()
	return h, runtime
}

func TestAnOutageIsPassedOnAndStopsNoContainer(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	h, runtime := runningUnreliably(t)
	runtime.outage.Store(true)
	h.Runtime.Close()

	_, err := h.Quiesce(ctx, h.record)
	require.ErrorIs(t, err, errNodeSilent)
	_, err = h.Reopen(ctx, h.record.Current)
	require.ErrorIs(t, err, errNodeSilent)
	require.ErrorIs(t, h.ProbeGuest(ctx, h.record), errNodeSilent)
	require.Equal(t, sandbox.Running, h.look(h.record.Current).Container)
}

func TestAQuickCallWhoseStreamIsCutIsMadeAgain(t *testing.T) {
	t.Parallel()
	h, runtime := runningUnreliably(t)
	runtime.cutNextWrite.Store(true)
	status, err := h.Status(t.Context(), h.record.Current)
	require.NoError(t, err)
	require.True(t, status.WorkspaceIntact)
	require.False(t, runtime.cutNextWrite.Load(), "the stream was never cut")
}
