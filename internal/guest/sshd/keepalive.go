package sshd

import (
	"context"
	"errors"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/respawn/respawn/internal/pace"
)

// A connection keeps its sandbox awake, and a proxy may hold one open long after its client has gone. So the client
// is asked for a sign of life, and is cut off if it sends nothing at all for a while.
const (
	keepAliveInterval = 30 * time.Second
	maxSilence        = 2 * time.Minute
)

// ErrSilent says that the client was cut off.
var ErrSilent = errors.New("the client has stopped answering")

// keepAsking has a client that is alive send something in each interval. A refusal will do.
func keepAsking(ctx context.Context, conn ssh.Conn) {
	for pace.Sleep(ctx, keepAliveInterval) == nil {
		if _, _, err := conn.SendRequest("keepalive@openssh.com", true, nil); err != nil {
			return
		}
	}
}
