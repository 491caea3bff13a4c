// Package devserver embeds Temporal and its UI, and is part of dev. It takes minutes to compile, so of respawn's
// programs only cmd/respawn imports it.
package devserver

import (
	"context"
	"crypto/rand"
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

// stopTimeout is how long Temporal gets to stop. It is safe to leave it then, since all that it has acknowledged is
// on disk.
const stopTimeout = 2 * time.Second

// Start implements [dev.Starter].
func Start(ctx context.Context, options dev.Options) (*dev.Server, error) {
	database, err := openDatabase(options.Home)
	if err != nil {
		return nil, err
	}
	port, err := reserveFrontendPort(ctx, options)
	if err != nil {
		return nil, sandbox.CodeConflict.Errorf(
			"Temporal cannot listen on port %d (%v); choose another with --port", options.Port, err)
	}
	uiListener, err := options.Home.Listen(ctx, "ui", loopbackAddress(options.UIPort))
	if err != nil {
		return nil, sandbox.CodeConflict.Errorf(
			"Temporal's UI cannot listen on port %d (%v); choose another with --ui-port", options.UIPort, err)
	}
	tokens := tokenClaims{admin: options.Token, reader: rand.Text()}
	server, err := startTemporal(ctx, database, port, tokens)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start Temporal: %w", err), uiListener.Close())
	}
	stopUI := serveUI(ctx, uiListener, loopbackAddress(port), tokens.reader)
	return &dev.Server{
		Address: loopbackAddress(port),
		UI:      "http://" + uiListener.Addr().String(),
		Stop: func() {
			stopUI()
			stopTemporal(server)
		},
	}, nil
}

func loopbackAddress(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

// reserveFrontendPort fails if the port is taken, which Temporal itself would report by a panic.
func reserveFrontendPort(ctx context.Context, options dev.Options) (int, error) {
	listener, err := options.Home.Listen(ctx, "temporal", loopbackAddress(options.Port))
	if err != nil {
		return 0, err
	}
	return dev.HandOverPort(ctx, listener)
}

// services are the parts of Temporal. All run in this process, each on a port of its own.
var services = []primitives.ServiceName{
	primitives.FrontendService,
	primitives.InternalFrontendService,
	primitives.HistoryService,
	primitives.MatchingService,
	primitives.WorkerService,
}

func startTemporal(
	ctx context.Context, database config.Persistence, frontendPort int, tokens tokenClaims,
) (temporal.Server, error) {
	settings, err := clusterConfig(database, frontendPort)
	if err != nil {
		return nil, err
	}
	var names []string
	hosts := map[primitives.ServiceName]static.Hosts{}
	for _, service := range services {
		port := frontendPort
		if service != primitives.FrontendService {
			port, err = dev.FreePort(ctx)
			if err != nil {
				return nil, err
			}
		}
		names = append(names, string(service))
		hosts[service] = static.SingleLocalHost(loopbackAddress(port))
		settings.Services[string(service)] = config.Service{RPC: config.RPC{GRPCPort: port, BindOnIP: loopback}}
	}
	server, err := temporal.NewServer(
		temporal.WithConfig(settings),
		temporal.ForServices(names),
		temporal.WithStaticHosts(hosts),
		temporal.WithLogger(log.NewNoopLogger()),
		temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
		temporal.WithDynamicConfigClient(tuning),
		temporal.WithAuthorizer(authorization.NewDefaultAuthorizer()),
		temporal.WithClaimMapper(func(*config.Config) authorization.ClaimMapper { return tokens }),
	)
	if err != nil {
		return nil, err
	}
	if err := server.Start(); err != nil {
		return nil, err
	}
	return server, nil
}

func stopTemporal(server temporal.Server) {
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		_ = server.Stop() // The process is ending anyway.
	}()
	select {
	case <-stopped:
	case <-time.After(stopTimeout):
	}
}

// clusterConfig returns the settings of a single cluster on loopback, with no services yet.
func clusterConfig(database config.Persistence, frontendPort int) (*config.Config, error) {
	internode, err := internodeTLS()
	if err != nil {
		return nil, err
	}
	return &config.Config{
		Global: config.Global{
			Membership: config.Membership{BroadcastAddress: loopback},
			TLS:        config.RootTLS{Internode: internode},
		},
		Persistence: database,
		ClusterMetadata: &cluster.Config{
			FailoverVersionIncrement: 10,
			MasterClusterName:        clusterName,
			CurrentClusterName:       clusterName,
			ClusterInformation: map[string]cluster.ClusterInformation{
				clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: loopbackAddress(frontendPort)},
			},
		},
		DCRedirectionPolicy: config.DCRedirectionPolicy{Policy: "noop"},
		Services:            map[string]config.Service{},
	}, nil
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
