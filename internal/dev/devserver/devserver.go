// Package devserver embeds Temporal and its UI. It takes minutes to compile, so only cmd/respawn imports it.
package devserver

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"go.temporal.io/server/common/authorization"
	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/dynamicconfig"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/temporal"

	"github.com/respawn/respawn/internal/dev"
	"github.com/respawn/respawn/sandbox"
)

const (
	loopback    = "127.0.0.1"
	clusterName = "active"
)

// Start implements [dev.Starter].
func Start(ctx context.Context, options dev.Options) (*dev.Server, error) {
	database, err := openDatabase(options.Home)
	if err != nil {
		return nil, err
	}
	port, err := frontendPort(ctx, options)
	if err != nil {
		return nil, sandbox.CodeConflict.Errorf("Temporal cannot listen on port %d (%v); choose another with --port", options.Port, err)
	}
	ui, err := options.Home.Listen(ctx, "ui", address(options.UIPort))
	if err != nil {
		return nil, sandbox.CodeConflict.Errorf("Temporal's UI cannot listen on port %d (%v); choose another with --ui-port", options.UIPort, err)
	}
	logins := tokens{admin: options.Token, reader: rand.Text()}
	server, err := newServer(ctx, database, port, logins)
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start Temporal: %w", err), ui.Close())
	}
	stopUI := serveUI(ctx, ui, address(port), logins.reader)
	return &dev.Server{Address: address(port), UI: "http://" + ui.Addr().String(), Stop: func() {
		stopUI()
		stopped := make(chan struct{})
		go func() {
			defer close(stopped)
			_ = server.Stop() // the process is ending
		}()
		select {
		case <-stopped:
		case <-time.After(2 * time.Second): // all that it has answered for is on disk
		}
	}}, nil
}

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

// frontendPort finds out whether the port is free, which Temporal would report by a panic.
func frontendPort(ctx context.Context, options dev.Options) (int, error) {
	listener, err := options.Home.Listen(ctx, "temporal", address(options.Port))
	if err != nil {
		return 0, err
	}
	return dev.HandOverPort(ctx, listener)
}

func newServer(ctx context.Context, database config.Persistence, frontend int, logins tokens) (temporal.Server, error) {
	internode, err := privateTLS()
	if err != nil {
		return nil, err
	}
	settings := &config.Config{
		Global:      config.Global{Membership: config.Membership{BroadcastAddress: loopback}, TLS: config.RootTLS{Internode: internode}},
		Persistence: database,
		ClusterMetadata: &cluster.Config{
			FailoverVersionIncrement: 10, MasterClusterName: clusterName, CurrentClusterName: clusterName,
			ClusterInformation: map[string]cluster.ClusterInformation{clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: address(frontend)}},
		},
		DCRedirectionPolicy: config.DCRedirectionPolicy{Policy: "noop"},
		Services:            map[string]config.Service{},
	}
	var names []string
	hosts := map[primitives.ServiceName]static.Hosts{}
	for _, service := range []primitives.ServiceName{
		primitives.FrontendService, primitives.InternalFrontendService, primitives.HistoryService, primitives.MatchingService, primitives.WorkerService,
	} {
		port := frontend
		if service != primitives.FrontendService {
			if port, err = dev.FreePort(ctx); err != nil {
				return nil, err
			}
		}
		names, hosts[service] = append(names, string(service)), static.SingleLocalHost(address(port))
		settings.Services[string(service)] = config.Service{RPC: config.RPC{GRPCPort: port, BindOnIP: loopback}}
	}
	return temporal.NewServer(
		temporal.WithConfig(settings), temporal.ForServices(names), temporal.WithStaticHosts(hosts),
		temporal.WithLogger(log.NewNoopLogger()), temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
		temporal.WithDynamicConfigClient(tuning),
		temporal.WithAuthorizer(authorization.NewDefaultAuthorizer()),
		temporal.WithClaimMapper(func(*config.Config) authorization.ClaimMapper { return logins }),
	)
}

// tuning takes out the waits that protect a large cluster. By default each hop between tasks takes 50 ms,
// and wakes one of 512 goroutines, whose stack has to grow anew.
var tuning = dynamicconfig.StaticClient{
	dynamicconfig.TransferProcessorMaxPollRPS.Key():                  1000,
	dynamicconfig.TransferProcessorSchedulerWorkerCount.Key():        8,
	dynamicconfig.TimerProcessorSchedulerWorkerCount.Key():           4,
	dynamicconfig.VisibilityProcessorSchedulerWorkerCount.Key():      1,
	dynamicconfig.VisibilityProcessorMaxPollRPS.Key():                5,
	dynamicconfig.FrontendMaxNamespaceVisibilityRPSPerInstance.Key(): 1000,
	dynamicconfig.MatchingNumTaskqueueReadPartitions.Key():           1,
	dynamicconfig.MatchingNumTaskqueueWritePartitions.Key():          1,
	dynamicconfig.WorkflowIdReuseMinimalInterval.Key():               time.Duration(0),
	dynamicconfig.ExternalPayloadsEnabled.Key():                      false,
	dynamicconfig.EnableServerVersionCheck.Key():                     false,
}

// tokens maps respawn's token to every right, and the UI's to reading.
type tokens struct{ admin, reader string }

func (t tokens) GetClaims(info *authorization.AuthInfo) (*authorization.Claims, error) {
	is := func(token string) bool {
		return subtle.ConstantTimeCompare([]byte(info.AuthToken), []byte("Bearer "+token)) == 1
	}
	switch {
	case is(t.admin):
		return &authorization.Claims{System: authorization.RoleAdmin}, nil
	case is(t.reader):
		return &authorization.Claims{System: authorization.RoleReader}, nil
	}
	return nil, errors.New("wrong token")
}
