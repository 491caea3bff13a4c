// Command cluster is for tests only. It is a Temporal as a team would run it: on PostgreSQL, behind
// TLS and an API key, with a namespace "agents" that knows nothing of respawn. It prints its address
// once it is ready.
//
// Usage: cluster POSTGRES_PORT API_KEY CA_FILE
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net/http/httptest"
	"os"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/server/common/authorization"
	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/dynamicconfig"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/persistence/sql/sqlplugin/postgresql"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/schema"
	versions "go.temporal.io/server/schema/postgresql/v12"
	"go.temporal.io/server/temporal"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/respawn/respawn/internal/dev"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func main() {
	postgres, key := "127.0.0.1:"+os.Args[1], apiKey(os.Args[2])
	frontendTLS, trusted := certificate(os.Args[3])
	settings := &config.Config{
		Global: config.Global{TLS: config.RootTLS{Frontend: frontendTLS}},
		Persistence: config.Persistence{
			DefaultStore:     "temporal",
			VisibilityStore:  "visibility",
			NumHistoryShards: 4,
			DataStores: map[string]config.DataStore{
				"temporal":   database(postgres, "temporal", versions.Version),
				"visibility": database(postgres, "visibility", versions.VisibilityVersion),
			},
		},
		Services: map[string]config.Service{},
	}
	var names []string
	hosts := map[primitives.ServiceName]static.Hosts{}
	for _, service := range []primitives.ServiceName{"frontend", "internal-frontend", "history", "matching", "worker"} {
		port := must(dev.FreePort(context.Background()))
		names, hosts[service] = append(names, string(service)), static.SingleLocalHost(fmt.Sprint("127.0.0.1:", port))
		settings.Services[string(service)] = config.Service{RPC: config.RPC{GRPCPort: port, BindOnLocalHost: true}}
	}
	frontend := hosts["frontend"].Self
	settings.ClusterMetadata = &cluster.Config{
		FailoverVersionIncrement: 10,
		MasterClusterName:        "active",
		CurrentClusterName:       "active",
		ClusterInformation: map[string]cluster.ClusterInformation{
			"active": {Enabled: true, InitialFailoverVersion: 1, RPCAddress: frontend},
		},
	}
	server := must(temporal.NewServer(
		temporal.WithConfig(settings),
		temporal.ForServices(names),
		temporal.WithStaticHosts(hosts),
		temporal.WithLogger(log.NewNoopLogger()),
		temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
		temporal.WithDynamicConfigClient(dynamicconfig.NewNoopClient()),
		temporal.WithAuthorizer(authorization.NewDefaultAuthorizer()),
		temporal.WithClaimMapper(func(*config.Config) authorization.ClaimMapper { return key }),
	))
	check(server.Start())

	admin := must(client.NewLazyClient(client.Options{
		HostPort:          frontend,
		Namespace:         "agents",
		Credentials:       client.NewAPIKeyStaticCredentials(string(key)),
		Logger:            log.NewSdkLogger(log.NewNoopLogger()),
		ConnectionOptions: client.ConnectionOptions{TLS: &tls.Config{RootCAs: trusted}},
	}))
	ctx := context.Background()
	must(admin.WorkflowService().RegisterNamespace(ctx, &workflowservice.RegisterNamespaceRequest{
		Namespace:                        "agents",
		WorkflowExecutionRetentionPeriod: durationpb.New(24 * time.Hour),
	}))
	for err := errors.ErrUnsupported; err != nil; time.Sleep(100 * time.Millisecond) {
		_, err = admin.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{})
	}
	fmt.Println(frontend)
	select {}
}

func database(address, name, version string) config.DataStore {
	run := func(database, statements string) {
		db := must(sql.Open("postgres", fmt.Sprintf("postgres://temporal@%s/%s?sslmode=disable", address, database)))
		must(db.ExecContext(context.Background(), statements))
		check(db.Close())
	}
	run("postgres", "CREATE DATABASE "+name)
	run(name, string(must(fs.ReadFile(schema.Assets(), "postgresql/v12/"+name+"/schema.sql"))))
	const createVersionTable = `CREATE TABLE schema_version AS ` +
		`SELECT 0 AS version_partition, '%s' AS db_name, '%s' AS curr_version`
	run(name, fmt.Sprintf(createVersionTable, name, version))
	return config.DataStore{SQL: &config.SQL{
		PluginName:      postgresql.PluginName,
		DatabaseName:    name,
		ConnectAddr:     address,
		ConnectProtocol: "tcp",
		User:            "temporal",
		MaxConns:        5,
	}}
}

// certificate borrows the standard library's test certificate for 127.0.0.1.
func certificate(caFile string) (config.GroupTLS, *x509.CertPool) {
	server := httptest.NewTLSServer(nil)
	server.Close()
	public := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	key := must(x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey))
	private := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	check(os.WriteFile(caFile, public, 0o600))
	trusted := x509.NewCertPool()
	trusted.AddCert(server.Certificate())
	serverTLS := config.ServerTLS{
		CertData: base64.StdEncoding.EncodeToString(public),
		KeyData:  base64.StdEncoding.EncodeToString(private),
	}
	return config.GroupTLS{Server: serverTLS}, trusted
}

type apiKey string

func (k apiKey) GetClaims(info *authorization.AuthInfo) (*authorization.Claims, error) {
	if info.AuthToken != "Bearer "+string(k) {
		return nil, errors.New("wrong key")
	}
	return &authorization.Claims{System: authorization.RoleAdmin}, nil
}
