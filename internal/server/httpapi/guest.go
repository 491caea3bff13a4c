package httpapi

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/engine"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// hopsHeader counts the workers that have passed a request on.
const hopsHeader = "Respawn-Hops"

// passedOn hands a request to the worker of another host, if that one can be reached.
func (s *Server) passedOn(ctx context.Context, x exchange, name string) bool {
	hops, _ := strconv.Atoi(x.r.Header.Get(hopsHeader)) // none is 0
	if name == s.Host.Name || name == "" || hops >= 3 {
		return false
	}
	other, err := s.Host.Store.Host(ctx, name)
	target, urlErr := url.Parse(other.URL)
	if err != nil || urlErr != nil || !s.Host.Reachable(ctx, other) {
		return false
	}
	_ = http.NewResponseController(x.w).EnableFullDuplex() // HTTP/2 has it without asking
	x.w.Header().Del("Content-Type")
	x.w.Header().Set("Connection", "close")
	(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Set(hopsHeader, strconv.Itoa(hops+1))
		},
		FlushInterval: -1, ErrorLog: slog.NewLogLogger(s.Host.Log.Handler(), slog.LevelDebug),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			fail(w, sandbox.CodeUnavailable.Errorf("the worker of host %q cannot be reached at %s: %v", name, other.URL, err))
		},
	}).ServeHTTP(x.w, x.r)
	return true
}

// admitting returns the guest of a sandbox on this host, if that takes commands now.
func (s *Server) admitting(ctx context.Context, record records.Sandbox) (*guestapi.Client, error) {
	if record.Current.Host != s.Host.Name {
		return nil, steps.ErrNotRunning
	}
	guest, err := s.Host.Guest(ctx, record.Current)
	if err != nil {
		return nil, err
	}
	if status, err := engine.Ask(ctx, s.Host, record.Current, guestapi.GetStatus, guestapi.None{}); err != nil || status.Closed {
		return nil, steps.ErrNotRunning
	}
	return guest, nil
}

// withGuest calls use with a sandbox's guest, on its own host, after resuming it if need be.
func (s *Server) withGuest(ctx context.Context, x exchange, path SandboxPath, use func(*guestapi.Client) error) error {
	var wakeErr error
	for wakes := 0; ; wakes++ {
		record, err := s.find(ctx, path.Sandbox)
		if err != nil || (record.Current.Container != "" && s.passedOn(ctx, x, record.Current.Host)) {
			return err
		}
		// A resume whose setup fails leaves a guest that takes commands, so that the user can mend it.
		guest, err := s.admitting(ctx, record)
		switch {
		case err == nil:
			return use(guest)
		case sandbox.CodeOf(err) != guestapi.CodeNotReady || wakeErr != nil || wakes == 3:
			return cmp.Or(wakeErr, err)
		}
		_, wakeErr = s.Host.Ops.Run(ctx, wire.Request{ID: "wake-" + records.NewID(), Op: wire.Resume, Sandbox: record.Name, Auto: true})
	}
}

// relay passes a guest's stream on as it comes.
func relay(x exchange, open func() (io.ReadCloser, error)) error {
	return guestapi.WriteStream(x.w, func(w io.Writer) error {
		stream, err := open()
		if err != nil {
			return err
		}
		defer stream.Close()
		_, err = w.Write(nil)
		if err == nil {
			_, err = io.Copy(w, stream)
		}
		return err
	})
}
