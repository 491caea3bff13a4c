package dispatch

import (
	"cmp"
	"context"
	"net"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

// Dial returns a client that connects when it is first used. A Temporal on this machine, for which
// no other login is set, is given respawn's token, as the embedded one asks for that.
func Dial(options client.Options, token string) (Client, error) {
	options.HostPort = cmp.Or(options.HostPort, client.DefaultHostPort)
	if IsLoopback(options.HostPort) && options.Credentials == nil && options.HeadersProvider == nil {
		options.HeadersProvider = bearer(token)
	}
	if IsLoopback(options.HostPort) && options.ConnectionOptions.GrpcCompression == nil {
		options.ConnectionOptions.GrpcCompression = &client.GrpcCompressionNone{}
	}
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay = 100 * time.Millisecond
	reconnect.MaxDelay = time.Second
	options.ConnectionOptions.DialOptions = append(options.ConnectionOptions.DialOptions,
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 5 * time.Second}))
	temporal, err := client.NewLazyClient(options)
	return Client{Temporal: temporal, converter: options.DataConverter}, err
}

// IsLoopback reports whether an address, with or without a port, names this machine alone.
func IsLoopback(address string) bool {
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	return address == "localhost" || address == "[::1]" || net.ParseIP(address).IsLoopback()
}

type bearer string

func (b bearer) GetHeaders(context.Context) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

// Ping fails if Temporal does not answer soon. It makes the call that every client starts with, since
// a login that is good for one namespace may be refused the health check.
func (c Client) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_, err := c.Temporal.WorkflowService().GetSystemInfo(ctx, &workflowservice.GetSystemInfoRequest{})
	return err
}
