//go:build linux

package guest_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

func TestAViewerThatConnectsAgainDoesNotEvictALaterOne(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	launch := agents.LaunchFor(sandbox.Agent{Name: sandbox.Scripted}, "", nil, nil)
	in := guestapi.AgentInput{Conversation: "c", Launch: launch, Timeout: sandbox.Never}
	call(g, guestapi.StartSession, in)
	call(g, guestapi.OpenTerminal, guestapi.TerminalInput{AgentInput: in, TurnTimeout: sandbox.Never})
	view := func(viewer string, reconnect bool) (io.Reader, error) {
		keys, toKeys := io.Pipe()
		t.Cleanup(func() { _ = toKeys.Close() })
		in := guestapi.ViewInput{Conversation: "c", Viewer: viewer, Reconnect: reconnect}
		return guestapi.ViewTerminal.Open(t.Context(), g.client, in, keys)
	}

	_, err := view("laptop", false)
	require.NoError(t, err)
	laptop, err := view("laptop", true)
	require.NoError(t, err)
	_, err = view("desk", false)
	require.NoError(t, err)
	_, err = io.ReadAll(laptop)
	require.Equal(t, guestapi.ErrTakenOver, err)

	_, err = view("laptop", true)
	require.Equal(t, guestapi.ErrTakenOver, err)
	require.Equal(t, guestapi.Terminals{"c": guestapi.TerminalAttached}, call(g, guestapi.ListTerminals, none))
}
