//go:build linux

package guest_test

import (
	"bytes"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// archive returns the tar of a folder that holds these files.
func archive(t *testing.T, files map[string]string) []byte {
	dir := t.TempDir()
	for name, text := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	var tar bytes.Buffer
	require.NoError(t, checkpoint.Archive(&tar, dir, nil))
	return tar.Bytes()
}

func TestExecKeepsTheStreamsApartAndReportsTheExitCode(t *testing.T) {
	t.Parallel()
	g := configuredGuest(t)
	result := g.exec(shell("cat; echo err >&2; exit 7"),
		guestapi.Frame{Stdin: []byte("one ")}, guestapi.Frame{Stdin: []byte("two"), CloseStdin: true})
	require.Equal(t, execResult{stdout: "one two", stderr: "err\n", exit: 7}, result)
	require.Equal(t, 128+9, g.exec(shell("kill -9 $$")).exit)
	require.Equal(t, 127, g.exec(guestapi.ExecInput{Command: []string{"no-such-program"}}).exit)
	_, err := guestapi.Exec.Open(g.ctx, g.client, guestapi.ExecInput{}, nil)
	requireCode(t, sandbox.CodeInvalid, err)
}

func TestExecRunsOnATerminalThatCanBeResized(t *testing.T) {
	t.Parallel()
	g := configuredGuest(t)
	in := shell("echo $TERM; stty size")
	in.Terminal = &guestapi.Terminal{Rows: 24, Cols: 80}
	require.Equal(t, execResult{stdout: "xterm\r\n24 80\r\n"}, g.exec(in))

	in.Command = shell("read line; stty size").Command
	result := g.exec(in, guestapi.Frame{Resize: &guestapi.Terminal{Rows: 50, Cols: 100}},
		guestapi.Frame{Stdin: []byte("\n")})
	require.Contains(t, result.stdout, "50 100")
}

func TestExecKillsACommandWhoseCallerHasLeft(t *testing.T) {
	t.Parallel()
	g := configuredGuest(t)
	command := g.newBlocker()
	output := open(g, guestapi.Exec, shell(command.command()), nil)
	pid := command.awaitStart()
	require.NoError(t, output.Close())
	eventually(t, func() bool { return !alive(pid) })
}

func TestFilesAreCopiedInAndOut(t *testing.T) {
	t.Parallel()
	g := configuredGuest(t)
	folder := bytes.NewReader(archive(t, map[string]string{"note": "text"}))
	_, err := guestapi.CopyIn.Send(g.ctx, g.client, guestapi.CopyInput{Path: ".", Name: "docs"}, folder)
	require.NoError(t, err)
	require.Equal(t, "text", g.read("workspace/project/docs/note"))

	owner := checkpoint.Owner{UID: os.Geteuid(), GID: os.Getegid()}
	require.NoError(t, checkpoint.Extract(open(g, guestapi.CopyOut, "/workspace", nil), g.path("copy"), owner))
	require.Equal(t, "text", g.read("copy/project/docs/note"))
	require.NoFileExists(t, g.path("copy/.respawn-volume"))
	_, err = guestapi.CopyOut.Open(g.ctx, g.client, "missing", nil)
	requireCode(t, sandbox.CodeNotFound, err)
}

func TestAConnectionToAPortCarriesBytesBothWaysAndKeepsTheGuestOpen(t *testing.T) {
	t.Parallel()
	g := configuredGuest(t)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer listener.Close()
	port := listener.Addr().(*net.TCPAddr).AddrPort().Port()

	output := open(g, guestapi.Connect, port, strings.NewReader("request"))
	conn, err := listener.Accept()
	require.NoError(t, err)
	require.Equal(t, "request", readAll(t, conn))
	require.False(t, call(g, guestapi.CloseIfIdle, 0).Closed)
	_, err = io.WriteString(conn, "response")
	require.NoError(t, err)
	require.NoError(t, conn.Close())
	require.Equal(t, "response", readAll(t, output))
}
