// Package starter is respawn's Go client. It triggers operations and follows them through
// Temporal, and reads, uploads and streams through a worker's HTTP API.
//
// Each method that changes something waits for its operation. Cancelling its context stops the
// waiting and not the operation; to wait again, repeat the call with the same [RequestID]. A
// failure is a [sandbox.Error].
package starter

import (
	"cmp"
	"context"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/home"
	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/sandbox"
)

// Config says how to reach respawn.
type Config struct {
	// URL and Token are those of any worker's HTTP API.
	URL, Token string
	// Temporal, if set, is used and never closed. Otherwise Temporal's environment configuration
	// holds, and the worker supplies the address and namespace that it lacks.
	Temporal client.Client
	// Patience is how long a call waits for a Temporal or a worker that has gone away. The default is 8 seconds.
	Patience time.Duration
}

// Client talks to one installation of respawn. It is safe for concurrent use.
type Client struct {
	config Config

	mu   sync.Mutex
	info api.Info
	ops  dispatch.Client
}

// New returns a client. It connects when it is first used.
func New(config Config) *Client {
	config.URL, config.Patience = strings.TrimSuffix(config.URL, "/"), cmp.Or(config.Patience, 8*time.Second)
	return &Client{config: config}
}

// FromEnvironment returns a client for $RESPAWN_URL and $RESPAWN_TOKEN or, where those are not set,
// for the worker that has $RESPAWN_HOME. $RESPAWN_PATIENCE sets its [Config.Patience].
func FromEnvironment() (*Client, error) {
	dir := home.Default()
	address, addressErr := dir.Read(home.URLFile)
	token, tokenErr := dir.Read(home.TokenFile)
	if given := os.Getenv("RESPAWN_URL"); given != "" && given != address {
		address, token, addressErr, tokenErr = given, "", nil, nil // this home's token is for no other server
	}
	if err := cmp.Or(addressErr, tokenErr); err != nil {
		return nil, err
	}
	if address == "" {
		return nil, sandbox.CodeUnavailable.Errorf("no worker has run in %s; %s, or set RESPAWN_URL and RESPAWN_TOKEN", dir, startIt)
	}
	if u, err := url.Parse(address); err != nil || u.Host == "" || !strings.HasPrefix(u.Scheme, "http") {
		return nil, sandbox.CodeInvalid.Errorf("RESPAWN_URL must be a URL such as http://127.0.0.1:7280")
	}
	patience, err := time.ParseDuration(cmp.Or(os.Getenv("RESPAWN_PATIENCE"), "0"))
	if err != nil || patience < 0 {
		return nil, sandbox.CodeInvalid.Errorf("RESPAWN_PATIENCE must be a duration such as 30s or 5m")
	}
	return New(Config{URL: address, Token: cmp.Or(os.Getenv("RESPAWN_TOKEN"), token), Patience: patience}), nil
}

const startIt = "start one with: respawn dev"

// Close releases the connection to Temporal.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ops.Temporal != nil && c.config.Temporal == nil {
		c.ops.Temporal.Close()
	}
}

func (c *Client) connect(ctx context.Context) (dispatch.Client, api.Info, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ops.Temporal != nil {
		return c.ops, c.info, nil
	}
	info, err := get[api.Info](ctx, c, "/info", nil)
	if err != nil {
		return c.ops, info, err
	}
	if c.info, c.ops.Temporal = info, c.config.Temporal; c.ops.Temporal != nil {
		return c.ops, info, nil
	}
	options, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return c.ops, info, sandbox.CodeInvalid.Errorf("Temporal's configuration: %v", err)
	}
	options.HostPort, options.Namespace = cmp.Or(options.HostPort, info.TemporalAddress), cmp.Or(options.Namespace, info.TemporalNamespace)
	options.Logger = log.NewStructuredLogger(slog.New(slog.DiscardHandler))
	c.info.TemporalAddress = options.HostPort
	c.ops, err = dispatch.Dial(options, c.config.Token)
	return c.ops, c.info, err
}
