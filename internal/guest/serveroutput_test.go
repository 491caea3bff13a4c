//go:build linux

package guest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/guestapi"
)

func (g *testGuest) serverOutput(from int64) guestapi.OutputPiece {
	answer := open(g, guestapi.ServerOutput, guestapi.ServerOutputInput{Run: "run", From: from}, nil)
	defer answer.Close()
	piece, err := guestapi.ReadOutputPiece(answer)
	require.NoError(g.t, err)
	return piece
}

func (g *testGuest) awaitServerOutput(want string) {
	eventually(g.t, func() bool { return string(g.serverOutput(0).Text) == want })
}

func TestWhatAServerPrintsAfterSetupIsKeptAndMaskedAcrossWrites(t *testing.T) {
	t.Parallel()
	g := configuredGuest(t)
	first, second := g.newBlocker(), g.newBlocker()
	head, rest := secret[:5], secret[5:]
	server := fmt.Sprintf("%s; printf 'token %s'; %s; printf '%s ok'; sleep 600",
		first.command(), head, second.command(), rest)
	g.setup("run", "echo set up; ("+server+") &")
	first.awaitStart()
	first.release()
	second.awaitStart()
	g.awaitServerOutput("token ")
	second.release()
	g.awaitServerOutput("token " + masked + " ok")

	require.Equal(t, "ok", string(g.serverOutput(int64(len("token "+masked+" "))).Text))
	require.Equal(t, "set up\n", g.setupOutput("run"), "setup's own output has ended")
}

func TestASecretThatBeginsInSetupsOutputIsMaskedInTheServers(t *testing.T) {
	t.Parallel()
	g := configuredGuest(t)
	step := g.newBlocker()
	g.setup("run", fmt.Sprintf("printf %s; (%s; echo %s) &", secret[:2], step.command(), secret[2:]))
	step.awaitStart()
	step.release()
	g.awaitServerOutput(masked[2:] + "\n")
}

func TestOnlyTheNewestOutputOfAChattyServerIsKept(t *testing.T) {
	t.Parallel()
	g := configuredGuest(t)
	start, printed := g.newBlocker(), g.newBlocker()
	const lines = 1_500_000
	g.setup("run", fmt.Sprintf("(%s; seq %d; printf made; %s) &", start.command(), lines, printed.command()))
	start.awaitStart()
	start.release()
	printed.awaitStart()
	call(g, guestapi.Quiesce, none)

	var all strings.Builder
	for line := 1; line <= lines; line++ {
		fmt.Fprintln(&all, line)
	}
	all.WriteString("made") // It could have been the start of the secret, until the server ended.
	piece := g.serverOutput(0)
	require.EqualValues(t, all.Len()-guestapi.MaxServerOutput, piece.Offset)
	require.Zero(t, strings.Compare(all.String()[piece.Offset:], string(piece.Text)))
}
