package devserver

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"

	uiserver "github.com/temporalio/ui-server/v2/server"
	uiconfig "github.com/temporalio/ui-server/v2/server/config"
	"github.com/temporalio/ui-server/v2/server/server_options"

	"github.com/respawn/respawn/internal/dev"
	"github.com/respawn/respawn/internal/server/dispatch"
)

// serveUI puts Temporal's UI behind a proxy that answers to loopback names alone, so that no web
// page can reach it by DNS rebinding, and that logs it in with the right to read.
func serveUI(ctx context.Context, listener net.Listener, temporalAddress, token string) (stop func()) {
	// The UI starts at the first request, since most runs never get one.
	uiAddress := sync.OnceValue(func() string { return startUI(ctx, temporalAddress) })
	proxy := &httputil.ReverseProxy{
		ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: uiAddress()})
			r.Out.Host = r.In.Host
			r.Out.Header.Set("Authorization", "Bearer "+token)
		},
	}
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: requireLoopbackHost(proxy)}
	go func() { _ = server.Serve(listener) }() // It ends when it is closed.
	return func() { _ = server.Close() }
}

func requireLoopbackHost(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !dispatch.IsLoopback(r.Host) {
			http.Error(w, "This UI answers to localhost and 127.0.0.1 alone.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// startUI starts the UI's own server, and returns its address, or "" if there is no free port. It reports no
// errors, since the proxy reports a server that is not there.
func startUI(ctx context.Context, temporalAddress string) string {
	port, err := dev.FreePort(ctx)
	if err != nil {
		return ""
	}
	ui := uiserver.NewServer(server_options.WithConfigProvider(&uiconfig.Config{
		TemporalGRPCAddress: temporalAddress,
		Host:                loopback,
		Port:                port,
		EnableUI:            true,
		DefaultNamespace:    dev.Namespace,
		DisableWriteActions: true,
		DisableNewsFetch:    true,
		HideLogs:            true,
		CORS:                uiconfig.CORS{CookieInsecure: true},
	}))
	go func() { _ = ui.Start() }()
	address := loopbackAddress(port)
	awaitListener(ctx, address)
	return address
}

// awaitListener returns when something listens on an address, or after five seconds.
func awaitListener(ctx context.Context, address string) {
	deadline := time.Now().Add(5 * time.Second)
	for time.Now().Before(deadline) {
		if conn, err := new(net.Dialer).DialContext(ctx, "tcp", address); err == nil {
			_ = conn.Close()
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}
