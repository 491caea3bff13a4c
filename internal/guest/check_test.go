//go:build linux

package guest_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

func checkOf(id, script string) guestapi.CheckInput {
	return guestapi.CheckInput{ID: id, Command: []string{"sh", "-c", script}, Timeout: sandbox.Duration(time.Hour)}
}

func TestACheckRunsOnceAndOutlivesItsCaller(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	b := g.newBlocker()
	in := checkOf("one", "echo x >> runs; "+b.command()+"; echo $COLOUR >&2; exit 3")
	ctx, leave := context.WithCancel(t.Context())
	go func() { _, _ = guestapi.Check.Do(ctx, g.client, in) }()
	b.awaitStart()
	leave()
	b.release()
	require.Equal(t, sandbox.CheckResult{ExitCode: 3, Output: "green\n"}, call(g, guestapi.Check, in))
	require.Equal(t, "x", g.sh("cat runs"))
}

func TestACheckKeepsOnlyTheEndOfItsOutputAndNoPartOfASecret(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	output := call(g, guestapi.Check, checkOf("one", `for i in $(seq 5000); do printf %s "$TOKEN"; done; echo é`)).Output
	require.Equal(t, strings.Repeat("*", sandbox.MaxCheckOutputBytes-len("é\n"))+"é\n", output)
}

func TestACheckLeavesNoProcessBehind(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	left := g.newBlocker()
	result := call(g, guestapi.Check, checkOf("one", left.command()+" & until [ -s "+left.pidFile+" ]; do :; done"))
	require.Zero(t, result.ExitCode)
	eventually(t, func() bool { return !alive(left.awaitStart()) })

	endless := checkOf("two", "echo begun; sleep 600")
	endless.Timeout = sandbox.Duration(time.Second)
	timedOut := sandbox.CheckResult{ExitCode: sandbox.TimedOutExitCode, TimedOut: true, Output: "begun\n"}
	require.Equal(t, timedOut, call(g, guestapi.Check, endless))
}

func TestACheckThatARestartCutsShortHasNoResultAndRunsAgain(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	b := g.newBlocker()
	in := checkOf("one", "test -e again || "+b.command())
	ended := make(chan error)
	go func() {
		_, err := guestapi.Check.Do(t.Context(), g.client, in)
		ended <- err
	}()
	b.awaitStart()
	call(g, guestapi.Quiesce, none)
	requireCode(t, guestapi.CodeNotReady, <-ended)

	g.configure()
	g.setup("again", "touch again")
	require.Zero(t, call(g, guestapi.Check, in).ExitCode)
}
