//go:build linux

package guest_test

import (
	"bufio"
	"crypto/ed25519"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pkg/sftp"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/respawn/respawn/internal/guestapi"
)

// sshClient is a client that has logged in to a guest.
type sshClient struct {
	*ssh.Client
	t *testing.T
	// streamEnded gets the error of the stream that carries the connection.
	streamEnded chan error
}

func (g *testGuest) logInOverSSH() sshClient {
	in := guestapi.SSHInput{HostKeySeed: []byte(strings.Repeat("k", ed25519.SeedSize))}
	hostKey, err := ssh.NewPublicKey(ed25519.NewKeyFromSeed(in.HostKeySeed).Public())
	require.NoError(g.t, err)
	near, far := net.Pipe()
	g.t.Cleanup(func() { _ = near.Close() })
	output := open(g, guestapi.SSH, in, far)
	streamEnded := make(chan error, 1)
	go func() {
		defer far.Close()
		_, err := io.Copy(far, output)
		streamEnded <- err
	}()
	config := &ssh.ClientConfig{User: "anyone", HostKeyCallback: ssh.FixedHostKey(hostKey)}
	conn, channels, requests, err := ssh.NewClientConn(near, "", config)
	require.NoError(g.t, err)
	return sshClient{Client: ssh.NewClient(conn, channels, requests), t: g.t, streamEnded: streamEnded}
}

func (c sshClient) session() *ssh.Session {
	session, err := c.NewSession()
	require.NoError(c.t, err)
	return session
}

func (c sshClient) sessionOnTerminal() *ssh.Session {
	session := c.session()
	require.NoError(c.t, session.RequestPty("vt100", 24, 80, nil))
	return session
}

func exitOf(t *testing.T, err error) *ssh.ExitError {
	t.Helper()
	exit, exited := errors.AsType[*ssh.ExitError](err)
	require.True(t, exited, "the error is %v", err)
	return exit
}

func TestAnSSHCommandHasTheAgentsEnvironmentItsStreamsAndAnExitCode(t *testing.T) {
	t.Parallel()
	g := configuredGuest(t)
	require.Empty(t, g.setup("first", `export PATH="/from/setup:$PATH"`).Failure)
	session := g.logInOverSSH().session()
	require.NoError(t, session.Setenv("GIT_PROTOCOL", "version=2"))
	require.Error(t, session.Setenv("LC_ALL", "de_DE.UTF-8"))
	var stdout, stderr strings.Builder
	session.Stdin, session.Stdout, session.Stderr = strings.NewReader("input "), &stdout, &stderr

	err := session.Run(`cat; echo $COLOUR $TOKEN $GIT_PROTOCOL $PATH; pwd >&2; exit 7`)
	require.Equal(t, 7, exitOf(t, err).ExitStatus())
	require.Equal(t, "input green "+secret+" version=2 "+g.sh("echo $PATH")+"\n", stdout.String())
	require.Equal(t, g.path("workspace/project")+"\n", stderr.String())
}

func TestASignalOverSSHReachesTheCommandThatTheShellRuns(t *testing.T) {
	t.Parallel()
	g := configuredGuest(t)
	command := g.newBlocker()
	session := g.logInOverSSH().session()
	require.NoError(t, session.Start(command.command()+"; true"))
	pid := command.awaitStart()
	require.NoError(t, session.Signal(ssh.SIGTERM))
	require.Equal(t, "TERM", exitOf(t, session.Wait()).Signal())
	eventually(t, func() bool { return !alive(pid) })
}

func TestAnSSHShellRunsOnATerminalThatCanBeResized(t *testing.T) {
	t.Parallel()
	session := configuredGuest(t).logInOverSSH().sessionOnTerminal()
	keys, err := session.StdinPipe()
	require.NoError(t, err)
	screen, err := session.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, session.Shell())
	lines := bufio.NewScanner(screen)
	expect := func(typed, ending string) {
		_, err := io.WriteString(keys, typed+"\n")
		require.NoError(t, err)
		for !strings.HasSuffix(lines.Text(), ending) {
			require.True(t, lines.Scan(), "no line ends in %q", ending)
		}
	}

	expect("echo $TERM $LANG $(stty size)", "vt100 C.UTF-8 24 80")
	require.NoError(t, session.WindowChange(50, 100))
	expect(`while [ "$(stty size)" = "24 80" ]; do :; done; stty size`, "50 100")
	expect("exit 3", "exit 3")
	require.Equal(t, 3, exitOf(t, session.Wait()).ExitStatus())
}

func TestAllOfATerminalsOutputArrivesThoughAJobKeepsItOpen(t *testing.T) {
	t.Parallel()
	g := configuredGuest(t)
	job := g.newBlocker()
	output, err := g.logInOverSSH().sessionOnTerminal().Output("trap '' HUP; " + job.command() + " & seq 100000")
	require.NoError(t, err)
	require.Equal(t, 100000, strings.Count(string(output), "\r\n"))
	require.True(t, alive(job.awaitStart()))
}

func TestAClosedSSHSessionHangsUpItsTerminal(t *testing.T) {
	t.Parallel()
	g := configuredGuest(t)
	command := g.newBlocker()
	session := g.logInOverSSH().sessionOnTerminal()
	require.NoError(t, session.Start(command.command()))
	pid := command.awaitStart()
	require.NoError(t, session.Close())
	eventually(t, func() bool { return !alive(pid) })
}

func TestAnSSHConnectionCountsAsUseAndItsBackgroundProcessesOutliveIt(t *testing.T) {
	t.Parallel()
	g := configuredGuest(t)
	server := g.newBlocker()
	client := g.logInOverSSH()
	require.NoError(t, client.session().Run(server.command()+" >/dev/null 2>&1 &"))
	pid := server.awaitStart()
	require.False(t, call(g, guestapi.CloseIfIdle, 0).Closed)

	require.NoError(t, client.Close())
	eventually(t, func() bool { return call(g, guestapi.CloseIfIdle, 0).Closed })
	require.True(t, alive(pid))
	_, err := guestapi.SSH.Open(g.ctx, g.client, guestapi.SSHInput{}, nil)
	requireCode(t, guestapi.CodeNotReady, err)
}

func TestAQuiesceEndsAnSSHConnectionAndSaysSo(t *testing.T) {
	t.Parallel()
	g := configuredGuest(t)
	client := g.logInOverSSH()
	call(g, guestapi.Quiesce, none)
	require.ErrorContains(t, <-client.streamEnded, "has ended: the sandbox is being stopped or restarted")
}

func TestSFTPStartsInTheHomeFolderAndKeepsALinkRelative(t *testing.T) {
	t.Parallel()
	g := configuredGuest(t)
	files, err := sftp.NewClient(g.logInOverSSH().Client)
	require.NoError(t, err)
	file, err := files.Create("note")
	require.NoError(t, err)
	_, err = io.WriteString(file, "text")
	require.NoError(t, errors.Join(err, file.Close()))
	require.Equal(t, "text", g.read("home/note"))

	require.NoError(t, files.Symlink("note", "link"))
	target, err := os.Readlink(g.path("home/link"))
	require.NoError(t, err)
	require.Equal(t, "note", target)
}

// requireExchange has each side end its half in turn, as an answer that follows the end of a request needs.
func requireExchange(t *testing.T, listener net.Listener, dial func(network, address string) (net.Conn, error)) {
	t.Helper()
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		request, _ := io.ReadAll(conn)
		_, _ = io.WriteString(conn, "answer to "+string(request))
	}()
	conn, err := dial(listener.Addr().Network(), listener.Addr().String())
	require.NoError(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, "request")
	require.NoError(t, err)
	require.NoError(t, conn.(interface{ CloseWrite() error }).CloseWrite())
	require.Equal(t, "answer to request", readAll(t, conn))
}

func TestSSHForwardsPortsAndSocketsBothWays(t *testing.T) {
	t.Parallel()
	client := configuredGuest(t).logInOverSSH()
	dir, err := os.MkdirTemp("", "") // the path of a test's own folder is too long for a socket
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	socket := filepath.Join(dir, "socket")

	for network, address := range map[string]string{"tcp": "127.0.0.1:0", "unix": socket} {
		inSandbox, err := new(net.ListenConfig).Listen(t.Context(), network, address)
		require.NoError(t, err)
		requireExchange(t, inSandbox, client.Dial)
		require.NoError(t, inSandbox.Close())

		onClient, err := client.Listen(network, address)
		require.NoError(t, err)
		requireExchange(t, onClient, new(net.Dialer).Dial)
		require.NoError(t, onClient.Close())
	}
	_, err = client.Dial("unix", socket)
	require.ErrorContains(t, err, "no such file", "a forward that is cancelled takes its socket with it")

	_, err = client.Listen("unix", socket)
	require.NoError(t, err)
	require.NoError(t, client.Close())
	eventually(t, func() bool {
		_, err := os.Stat(socket)
		return errors.Is(err, os.ErrNotExist)
	})
}
