//go:build linux

package guest_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

func (g *testGuest) setupOutput(id string) string {
	return readAll(g.t, open(g, guestapi.SetupOutput, id, nil))
}

func TestSetupRunsTheRepositorysScriptAndKeepsWhatItExports(t *testing.T) {
	t.Parallel()
	g := configuredGuest(t)
	g.write("workspace/project/.respawn/setup.sh", "echo out; echo err >&2; export SHADE=dark-$COLOUR; cd /; exit 0\n")
	result := g.setup("run", "")
	require.Equal(t, guestapi.SetupResult{HasOutput: true, Tail: "out\nerr", Elapsed: result.Elapsed}, result)
	require.True(t, g.status().Ready)
	require.Equal(t, "out\nerr\n", g.setupOutput("run"))
	require.Equal(t, "dark-green "+g.path("workspace/project"), g.sh("echo $SHADE $PWD"))
}

func TestSetupCopesWithTheWaysInWhichScriptsAreSaved(t *testing.T) {
	t.Parallel()
	g := configuredGuest(t)
	for name, c := range map[string]struct{ script, tail, failure string }{
		"windows":     {script: "\ufeffecho one\r\necho two\r\n", tail: "one\ntwo"},
		"classic mac": {script: "echo one\recho two\r", tail: "one\ntwo"},
		"not a shell": {script: "#!/bin/cat\ntext\n", tail: "#!/bin/cat\ntext"},
		"shell flags": {script: "#!/bin/sh -e\necho one\nfalse\necho two\n", tail: "one", failure: "exited 1"},
		"utf-16":      {script: "e\x00c\x00", failure: "save it as UTF-8"},
	} {
		g.write("workspace/project/.respawn/setup.sh", c.script)
		result := g.setup(name, "")
		require.Equal(t, c.tail, result.Tail, name)
		require.Equal(t, c.failure == "", result.Failure == "", "%s: %s", name, result.Failure)
		require.Contains(t, result.Failure, c.failure, name)
	}
}

func TestAFailedSetupLeavesTheGuestOpenToCommandsButNotReady(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	result := g.setup("second", "echo no compiler; exit 3")
	require.Contains(t, result.Failure, "setup.sh exited 3 after")
	require.Equal(t, "no compiler", result.Tail)
	require.False(t, g.status().Ready)
	require.Equal(t, "mending", g.sh("echo mending"))
}

func TestSetupIsEndedAtItsTimeout(t *testing.T) {
	t.Parallel()
	g := configuredGuest(t)
	in := guestapi.SetupInput{ID: "slow", Script: []byte("sleep 600"), Timeout: sandbox.Duration(50 * time.Millisecond)}
	require.Equal(t, "setup.sh did not end within setup_timeout (50ms)", call(g, guestapi.Setup, in).Failure)
	require.False(t, g.status().Ready)
}

func TestSetupOutlivesItsCallerAndARetryAttachesToIt(t *testing.T) {
	t.Parallel()
	g := configuredGuest(t)
	step := g.newBlocker()
	script := "echo ran >> runs; echo before; " + step.command() + "; echo after"
	firstCall, leave := context.WithCancel(g.ctx)
	left := make(chan error)
	go func() {
		in := guestapi.SetupInput{ID: "run", Script: []byte(script), Timeout: patience}
		_, err := guestapi.Setup.Do(firstCall, g.client, in)
		left <- err
	}()
	step.awaitStart()
	output := open(g, guestapi.SetupOutput, "run", nil)
	leave()
	require.ErrorIs(t, <-left, context.Canceled)

	step.release()
	result := g.setup("run", script)
	require.Equal(t, guestapi.SetupResult{HasOutput: true, Tail: "before\nafter", Elapsed: result.Elapsed}, result)
	require.Equal(t, "before\nafter\n", readAll(t, output))
	require.Equal(t, "ran\n", g.read("workspace/project/runs"))
	_, err := guestapi.SetupOutput.Open(g.ctx, g.client, "another", nil)
	requireCode(t, sandbox.CodeNotFound, err)
}

func TestSetupsOutputIsMaskedEvenOfASecretThatWasRotatedAway(t *testing.T) {
	t.Parallel()
	g := configuredGuest(t)
	require.Equal(t, "is "+masked, g.setup("first", "echo is $TOKEN | tee leaked").Tail)
	require.Equal(t, "is "+masked+"\n", g.setupOutput("first"))
	require.Equal(t, "is "+secret+"\n", g.read("workspace/project/leaked"))

	g.restart()
	call(g, guestapi.Configure, guestapi.Config{Secrets: map[string]string{"TOKEN": "another-made-up-value"}})
	require.Equal(t, "is "+masked, g.setup("second", "cat leaked").Tail)
}

func TestSetupInstallsAPreCommitHookThatRunsTheEarlierOneFirst(t *testing.T) {
	t.Parallel()
	g := configuredGuest(t)
	g.write("workspace/project/.respawn/pre-commit.sh", "echo repository >> hooks\n")
	g.write("workspace/project/.git/hooks/pre-commit", "#!/bin/sh\necho earlier >> hooks\n")
	g.sh("git init -q && chmod +x .git/hooks/pre-commit")
	require.Empty(t, g.setup("first", "").Failure)
	require.Empty(t, g.setup("second", "").Failure)

	author := g.sh("git commit -q --allow-empty -m work && git log --format='%an %ae'")
	require.Equal(t, "respawn respawn@localhost", author)
	require.Equal(t, "earlier\nrepository\n", g.read("workspace/project/hooks"))
}
