package sshd_test

import (
	"crypto/ed25519"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/respawn/respawn/internal/guest/sshd"
)

// serve returns a client's end of a connection, and how the server ended once it has.
func serve(t *testing.T) (net.Conn, <-chan error) {
	server, err := sshd.New(make([]byte, ed25519.SeedSize), "/")
	require.NoError(t, err)
	near, far := net.Pipe()
	t.Cleanup(func() { _ = near.Close() })
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(t.Context(), far, far) }()
	return near, ended
}

func logIn(t *testing.T, transport net.Conn) (ssh.Conn, <-chan *ssh.Request) {
	conn, _, requests, err := ssh.NewClientConn(transport, "", &ssh.ClientConfig{
		HostKeyCallback: ssh.InsecureIgnoreHostKey(),
	})
	require.NoError(t, err)
	return conn, requests
}

func TestAnIdleClientStaysForAsLongAsItAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport, ended := serve(t)
		conn, requests := logIn(t, transport)
		go ssh.DiscardRequests(requests)
		time.Sleep(time.Hour)
		require.Empty(t, ended)
		require.NoError(t, conn.Close())
		require.NoError(t, <-ended)
	})
}

func TestAClientThatStopsAnsweringIsCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport, ended := serve(t)
		logIn(t, transport)
		require.ErrorIs(t, <-ended, sshd.ErrSilent)
	})
}

func TestAClientThatNeverSpeaksOrReadsIsCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, ended := serve(t)
		require.ErrorIs(t, <-ended, sshd.ErrSilent)
	})
}

func TestAClientMayLeaveBeforeItLogsIn(t *testing.T) {
	transport, ended := serve(t)
	_, err := io.ReadFull(transport, make([]byte, len("SSH-2.0-")))
	require.NoError(t, err)
	require.NoError(t, transport.Close())
	require.NoError(t, <-ended)
}
