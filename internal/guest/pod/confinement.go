package pod

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/respawn/respawn/internal/pace"
)

// These are the ways in which [ConfinementCheck.Await] finds a pod not to be confined.
var (
	ErrNotConfined = errors.New("no NetworkPolicy keeps the pod from going around the gateway")
	ErrNoGateway   = errors.New("the pod cannot reach the gateway")
)

// ConfinementCheck finds out whether the gateway is a pod's only way out.
type ConfinementCheck struct {
	// Proxy and Probe are addresses of the gateway. It takes the pod's connections at both, so only the pod's own policy
	// can close the second while the first is open.
	Proxy, Probe string
	// PolicyWait is how long that policy gets to take hold, and GatewayWait how long the gateway gets to answer.
	PolicyWait, GatewayWait time.Duration
	// IsExpected says that the cluster is known to enforce policies, so a shorter silence is taken for a block.
	IsExpected bool
}

const (
	confinementRetryInterval = 100 * time.Millisecond
	// briefConnectTimeout is added to each start of a pod. It is hundreds of round trips to a gateway that has just
	// answered, and the many connections of one try make up for a lost packet.
	briefConnectTimeout = 400 * time.Millisecond
)

// Await returns nil once the pod is confined.
func (c ConfinementCheck) Await(ctx context.Context) error {
	api, err := clusterAPI()
	if err != nil {
		return err
	}
	began := time.Now()
	for {
		err := c.try(ctx, api)
		switch {
		case err == nil:
			return nil
		case errors.Is(err, ErrNotConfined) && time.Since(began) >= c.PolicyWait:
			return err
		case errors.Is(err, ErrNoGateway) && time.Since(began) >= c.GatewayWait:
			return err
		}
		if err := pace.Sleep(ctx, confinementRetryInterval); err != nil {
			return err
		}
	}
}

// try asks the proxy before and after the others, since a gateway that is down closes its probe port too.
func (c ConfinementCheck) try(ctx context.Context, api string) error {
	if !c.proxyAnswers(ctx) {
		return ErrNoGateway
	}
	timeout := connectTimeout
	if c.IsExpected {
		timeout = briefConnectTimeout
	}
	if canConnect(ctx, timeout, c.Probe, api) {
		return ErrNotConfined
	}
	if !c.proxyAnswers(ctx) {
		return ErrNoGateway
	}
	return nil
}

func (c ConfinementCheck) proxyAnswers(ctx context.Context) bool {
	dialer := net.Dialer{Timeout: connectTimeout}
	conn, err := dialer.DialContext(ctx, "tcp", c.Proxy)
	if err != nil {
		return false
	}
	_ = conn.Close()
	return true
}
