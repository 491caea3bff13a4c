//go:build linux

package guest_test

import (
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

func TestCommandsNeedConfigureAndTurnsNeedSetupToo(t *testing.T) {
	t.Parallel()
	g := newGuest(t)
	require.True(t, call(g, guestapi.Open, none).Closed)
	_, err := guestapi.Exec.Open(g.ctx, g.client, shell("true"), nil)
	requireCode(t, guestapi.CodeNotReady, err)
	_, err = guestapi.Setup.Do(g.ctx, g.client, guestapi.SetupInput{ID: "early", Timeout: patience})
	requireCode(t, guestapi.CodeNotReady, err)

	status := g.configure()
	require.False(t, status.Closed)
	require.False(t, status.Ready)
	call(g, guestapi.Clone, guestapi.CloneInput{})
	require.Equal(t, "green", g.sh("echo $COLOUR"))
	c := g.newConversation()
	_, err = guestapi.StartSession.Do(g.ctx, g.client, c.agent)
	requireCode(t, guestapi.CodeNotReady, err)

	g.setup("first", "")
	require.True(t, g.status().Ready)
	require.NotEmpty(t, c.startSession().Session.ID)
}

func TestAnIdleGuestClosesAndOpensAgain(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	require.False(t, call(g, guestapi.CloseIfIdle, time.Hour).Closed, "it was used less than an hour ago")
	require.True(t, call(g, guestapi.CloseIfIdle, 0).Closed)
	_, err := guestapi.Exec.Open(g.ctx, g.client, shell("true"), nil)
	requireCode(t, guestapi.CodeNotReady, err)

	status := call(g, guestapi.Open, none)
	require.False(t, status.Closed)
	require.True(t, status.Ready)
	require.Equal(t, "open", g.sh("echo open"))
}

func TestAGuestDoesNotCloseDuringACommand(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	command := g.newBlocker()
	output := open(g, guestapi.Exec, shell(command.command()), nil)
	status := call(g, guestapi.CloseIfIdle, 0)
	require.False(t, status.Closed)
	require.Zero(t, status.IdleFor)

	command.release()
	readAll(t, output)
	require.True(t, call(g, guestapi.CloseIfIdle, 0).Closed)
}

func TestAGuestDoesNotCloseDuringATurn(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	c := g.startConversation()
	tool := g.newBlocker()
	c.startTurn(1, "!"+tool.command())
	require.False(t, call(g, guestapi.CloseIfIdle, 0).Closed)

	tool.release()
	c.journal(1)
	require.True(t, call(g, guestapi.CloseIfIdle, 0).Closed)
	_, err := guestapi.StartTurn.Do(g.ctx, g.client, c.turnInput(2, "hello"))
	requireCode(t, guestapi.CodeNotReady, err)
}

func TestQuiesceInterruptsATurnAndEndsOnlyTheSandboxsProcesses(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	outsider := exec.CommandContext(g.ctx, "sleep", "600")
	require.NoError(t, outsider.Start())
	t.Cleanup(func() { _ = outsider.Wait() }) // its context kills it
	daemon := g.newBlocker()
	g.sh(daemon.command() + " &")
	tool := g.newBlocker()
	c := g.startConversation()
	c.startTurn(1, "!"+tool.command())
	daemonPID := daemon.awaitStart()
	toolPID := tool.awaitStart()

	call(g, guestapi.Quiesce, none)
	require.Equal(t, sandbox.Interrupted, c.journal(1).end().StopReason)
	require.False(t, alive(toolPID))
	require.False(t, alive(daemonPID))
	require.True(t, alive(outsider.Process.Pid))
	status := call(g, guestapi.Open, none)
	require.True(t, status.Closed, "only Configure opens it now")
	require.False(t, status.Ready)
}

func TestQuiesceNamesTheJobsThatItEndsUntilTheGuestIsConfiguredAgain(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	job := g.newBlocker()
	g.startConversation().ask(1, "&"+job.command())
	job.awaitStart()

	want := []string{"sh " + job.script}
	require.Equal(t, want, call(g, guestapi.Quiesce, none).Jobs)
	require.Equal(t, want, call(g, guestapi.Quiesce, none).Jobs)
	g.configure()
	require.Empty(t, call(g, guestapi.Quiesce, none).Jobs)
}

func TestATurnGoesOnWhileNoWorkerIsConnected(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	c := g.startConversation()
	tool := g.newBlocker()
	c.startTurn(1, "!"+tool.command()+"; echo finished")
	require.NoError(t, g.client.Close())
	tool.release()

	dial, stream := g.command("dial", "guest.sock")
	require.NoError(t, dial.Start())
	t.Cleanup(func() { _ = dial.Wait() }) // its context kills it
	client, err := guestapi.NewClient(stream)
	require.NoError(t, err)
	g.client = client
	require.Equal(t, "finished", c.journal(1).answer())
}
