package dev_test

import (
	"net"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev"
)

// Linux picks at random, so that of 500 ports which were merely closed, several would come twice.
func TestAPortIsNotGivenOutAgainAndCanStillBeOpened(t *testing.T) {
	given := map[int]bool{}
	for range 500 {
		port, err := dev.FreePort(t.Context())
		require.NoError(t, err)
		require.False(t, given[port], "port %d came twice", port)
		given[port] = true
	}
	for port := range given {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:"+strconv.Itoa(port))
		require.NoError(t, err)
		require.NoError(t, listener.Close())
	}
}
