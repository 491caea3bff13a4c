// Package starter is respawn's Go client. It needs only the URL and the token of a worker's HTTP API.
//
// Each method that changes something waits for its operation. Once the request is admitted, that
// wait outlasts any outage of the worker. Cancelling its context stops the waiting and not the
// operation; to wait again, repeat the call with the same [RequestID]. A failure is a [sandbox.Error].
package starter

import (
	"cmp"
	"context"
	"crypto/tls"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/apitls"
	"github.com/respawn/respawn/internal/home"
	"github.com/respawn/respawn/sandbox"
)

// Config says how to reach respawn.
type Config struct {
	// URL and Token are those of any worker's HTTP API.
	URL, Token string
	// Temporal is not needed, since the worker submits and follows every request. A client that is
	// set here is left as it is, and never closed.
	Temporal client.Client
	// Patience is how long a call waits for a Temporal or a worker that has gone away. The default is 8 seconds.
	Patience time.Duration
	// TLS, if set, says whom to trust for an https URL, in place of the system's authorities.
	TLS *tls.Config
}

// Client talks to one installation of respawn. It is safe for concurrent use.
type Client struct {
	config Config
	http   *http.Client
	// info is nil until the worker has been asked.
	info atomic.Pointer[api.Info]
}

// New returns a client. It connects when it is first used.
func New(config Config) *Client {
	config.URL = strings.TrimSuffix(config.URL, "/")
	config.Patience = cmp.Or(config.Patience, api.DefaultPatience)
	c := &Client{config: config, http: sharedHTTPClient}
	if config.TLS != nil {
		c.http = newHTTPClient(config.TLS)
	}
	return c
}

// FromEnvironment returns a client for $RESPAWN_URL and $RESPAWN_TOKEN or, where those are not set,
// for the worker that has $RESPAWN_HOME. $RESPAWN_PATIENCE sets its [Config.Patience], and $RESPAWN_CA_FILE
// names a PEM file of authorities to trust beside the system's.
func FromEnvironment() (*Client, error) {
	config, err := findWorker(home.Default())
	if err != nil {
		return nil, err
	}
	if parsed, err := url.Parse(config.URL); err != nil || parsed.Host == "" || !strings.HasPrefix(parsed.Scheme, "http") {
		return nil, sandbox.CodeInvalid.Errorf("RESPAWN_URL must be a URL such as http://127.0.0.1:7280")
	}
	if config.TLS == nil {
		if config.TLS, err = apitls.TrustFile(os.Getenv(apitls.CAFileVariable)); err != nil {
			return nil, err
		}
	}
	config.Token = cmp.Or(strings.TrimSpace(os.Getenv("RESPAWN_TOKEN")), config.Token)
	config.Patience, err = time.ParseDuration(cmp.Or(os.Getenv("RESPAWN_PATIENCE"), "0"))
	if err != nil || config.Patience < 0 {
		return nil, sandbox.CodeInvalid.Errorf("RESPAWN_PATIENCE must be a duration such as 30s or 5m")
	}
	return New(config), nil
}

const howToStart = "start one with: respawn dev"

// findWorker returns $RESPAWN_URL, or else the URL of the home's worker. The home's token goes to that worker alone.
func findWorker(dir home.Dir) (Config, error) {
	ownURL, err := dir.Read(home.URLFile)
	if given := os.Getenv("RESPAWN_URL"); given != "" && given != ownURL {
		return Config{URL: given}, nil
	}
	if err != nil {
		return Config{}, err
	}
	token, err := dir.Read(home.TokenFile)
	if err != nil {
		return Config{}, err
	}
	if ownURL == "" {
		return Config{}, sandbox.CodeUnavailable.Errorf(
			"no worker has run in %s; %s, or set RESPAWN_URL and RESPAWN_TOKEN", dir, howToStart)
	}
	config := Config{URL: ownURL, Token: token}
	// A home has no fingerprints if its worker has no TLS, or if its user has written another worker's URL there.
	fingerprints, err := dir.Read(home.FingerprintsFile)
	if fingerprints != "" {
		config.TLS = apitls.TrustHome(dir)
	}
	return config, err
}

// Close ends the idle connections of a client that has a [Config.TLS]. The others share theirs, and all of them close
// by themselves.
func (c *Client) Close() {
	if c.http != sharedHTTPClient {
		c.http.CloseIdleConnections()
	}
}

// workerInfo asks the worker once. So a client's first operation fails at once if no worker is there.
func (c *Client) workerInfo(ctx context.Context) (api.Info, error) {
	if known := c.info.Load(); known != nil {
		return *known, nil
	}
	info, err := get[api.Info](ctx, c, "/info", nil)
	// A worker that cannot follow is asked again next time, since it may have been upgraded by then.
	if err == nil && info.Follows {
		c.info.Store(&info)
	}
	return info, err
}
