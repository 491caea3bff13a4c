package pod

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// ErrNotIsolated is how [AwaitIsolation] says that its wait was in vain.
var ErrNotIsolated = errors.New("no NetworkPolicy keeps the pod from the cluster's API")

const (
	// connectTimeout lets a packet that was lost by chance be sent once more.
	connectTimeout = 1500 * time.Millisecond
	// connectionsPerTry is high since each goes to one of the API's servers at random, and some of those may be down.
	connectionsPerTry = 24
)

// AwaitIsolation returns nil once the pod is cut off from the cluster's API, which other pods can connect to. A cluster
// accepts a NetworkPolicy even if nothing enforces it, and one that does lets a new pod's first packets pass.
func AwaitIsolation(ctx context.Context, policyWait time.Duration) error {
	api, err := clusterAPI()
	if err != nil {
		return err
	}
	began := time.Now()
	for canConnect(ctx, connectTimeout, api) {
		if time.Since(began) >= policyWait {
			return ErrNotIsolated
		}
		time.Sleep(500 * time.Millisecond)
	}
	return nil
}

func clusterAPI() (address string, err error) {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if net.ParseIP(host) == nil || port == "" {
		return "", errors.New("the pod was not given the address of the cluster's API")
	}
	return net.JoinHostPort(host, port), nil
}

// canConnect reports whether any of some addresses takes a connection.
func canConnect(ctx context.Context, timeout time.Duration, addresses ...string) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	dialer := net.Dialer{Timeout: timeout}
	var connected atomic.Bool
	var dialling sync.WaitGroup
	for _, address := range slices.Repeat(addresses, connectionsPerTry) {
		dialling.Go(func() {
			if conn, err := dialer.DialContext(ctx, "tcp", address); err == nil {
				connected.Store(true)
				cancel()
				_ = conn.Close()
			}
		})
	}
	dialling.Wait()
	return connected.Load()
}
