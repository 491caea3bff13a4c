package pod

import (
	"context"
	"errors"
	"net"
	"os"
	"time"
)

const (
	// isolationWait is how long a NetworkPolicy gets to take hold on a new pod.
	isolationWait = 5 * time.Second
	// connectTimeout lets a packet that was lost by chance be sent once more.
	connectTimeout = 1500 * time.Millisecond
)

// AwaitIsolation reports whether the pod comes to be cut off from the cluster's API, which any other pod can connect
// to. A cluster accepts a NetworkPolicy even if nothing enforces it, and one that does lets a new pod's first packets
// pass.
func AwaitIsolation(ctx context.Context) (bool, error) {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if net.ParseIP(host) == nil || port == "" {
		return false, errors.New("the pod was not given the address of the cluster's API")
	}
	dialer := net.Dialer{Timeout: connectTimeout}
	deadline := time.Now().Add(isolationWait)
	// One failure may be that of an API server which is just restarting.
	const failuresNeeded = 2
	for failuresInARow := 0; failuresInARow < failuresNeeded; time.Sleep(200 * time.Millisecond) {
		conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(host, port))
		if err != nil {
			failuresInARow++
			continue
		}
		failuresInARow = 0
		_ = conn.Close()
		if time.Now().After(deadline) {
			return false, nil
		}
	}
	return true, nil
}
