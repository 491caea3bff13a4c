package process

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/respawn/respawn/internal/guest/procs"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/runtimes"
)

const gatewayName = "gateway"

func (r *Runtime) gatewayDir() string { return filepath.Join(r.Dir, gatewayName) }

// gatewayAddress is an abstract socket, since the path of one in the folder may be too long for an address.
func (r *Runtime) gatewayAddress() string {
	return fmt.Sprintf("@respawn-gateway-%.8x", sha256.Sum256([]byte(r.Dir)))
}

// Gateways implements [runtimes.Runtime].
func (r *Runtime) Gateways(ctx context.Context) ([]string, error) {
	r.startLock.Lock()
	defer r.startLock.Unlock()
	dir := r.gatewayDir()
	if pidIn(dir) != 0 {
		return []string{gatewayName}, nil
	}
	binary, err := r.FindGuest(ctx)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(context.WithoutCancel(ctx), binary,
		"gateway", "--control", socketFile, "--listen", r.gatewayAddress())
	return []string{gatewayName}, launch(cmd, dir)
}

// DialGateway implements [runtimes.Runtime].
func (r *Runtime) DialGateway(ctx context.Context, _ string) (io.ReadWriteCloser, error) {
	return dialIn(ctx, r.gatewayDir())
}

// GatewayRoute implements [runtimes.Runtime]. Sandboxes share the machine's loopback, so each takes a free port.
func (r *Runtime) GatewayRoute(context.Context) (guestapi.GatewayRoute, error) {
	return guestapi.GatewayRoute{Listen: "127.0.0.1:0", Network: "unix", Address: r.gatewayAddress()}, nil
}

// Confinement implements [runtimes.Runtime].
func (r *Runtime) Confinement(context.Context, string) (runtimes.Confinement, error) {
	return runtimes.NoIsolation, nil
}

// Release implements [runtimes.Runtime]. Sandboxes share only the gateway.
func (r *Runtime) Release(ctx context.Context) error {
	r.startLock.Lock()
	defer r.startLock.Unlock()
	dir := r.gatewayDir()
	if pidIn(dir) == 0 {
		return nil
	}
	containers, err := r.List(ctx, runtimes.Containers)
	if err != nil || slices.ContainsFunc(containers, runtimes.Resource.NeedsGateway) {
		return err
	}
	procs.End(func() []int { return procs.Family(pidIn(dir), familyVariable(dir)) }, time.Second)
	return os.RemoveAll(dir)
}
