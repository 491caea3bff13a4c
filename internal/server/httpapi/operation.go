package httpapi

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/httpapi/route"
	"github.com/respawn/respawn/internal/server/service"
	"github.com/respawn/respawn/sandbox"
)

// CallParams are the parameters that every operation takes.
type CallParams struct {
	Key      string `header:"Idempotency-Key" doc:"The request id. A request that repeats it repeats no effect."`
	Detach   bool   `query:"detach" doc:"Answer 202 as soon as the request is admitted"`
	Follow   bool   `query:"follow" doc:"Answer at once, with progress as lines of JSON, the last of which is the outcome"`
	Brief    bool   `query:"brief" doc:"Leave out what would need a read after the operation"`
	FreshKey bool   `query:"fresh_key" doc:"The request id was made up for this call, so no result is an old one"`
	Rejoin   bool   `query:"rejoin" doc:"This very request was seen admitted, and then the connection was lost"`
	Patience int    `query:"patience" minimum:"0" maximum:"86400" doc:"Seconds that Temporal may be away; by default 8"`
}

func (p CallParams) params() CallParams { return p }

func (p CallParams) call() service.Call {
	return service.Call{
		RequestID: p.Key,
		MayRepeat: p.Key != "" && !p.FreshKey,
		Rejoin:    p.Rejoin,
		Detach:    p.Detach,
		Brief:     p.Brief,
		Patience:  time.Duration(p.Patience) * time.Second,
	}
}

// operationInput is an input that embeds [CallParams].
type operationInput interface{ params() CallParams }

// addOperation adds a route that submits a request. Its answer is one JSON value or, if the caller
// follows it, the request's progress.
func addOperation[In operationInput, Out any](
	s *Server, pattern, summary string, serve func(context.Context, service.Call, *In) (Out, error),
) {
	operation := route.Describe(s.router, pattern, summary)
	operation.Responses["200"] = &huma.Response{Description: "OK", Content: map[string]*huma.MediaType{
		route.JSONType:   route.MediaOf[Out](s.router),
		api.ProgressType: route.MediaOf[api.Progress](s.router),
	}}
	route.Raw(s.router, operation, func(w http.ResponseWriter, r *http.Request, in *In) error {
		params := (*in).params()
		call := params.call()
		if params.Follow {
			progress := startProgress(r.Context(), w)
			// Nothing may write to w once the handler is over, even if that is by a panic.
			defer progress.stopKeepAlive()
			call.Report = progress.write
			answer, err := serve(r.Context(), call, in)
			progress.end(endOf(answer, route.Explain(r.Context(), err)))
			return nil
		}

		answer, err := serve(r.Context(), call, in)
		if err != nil {
			return err
		}
		status := http.StatusOK
		if params.Detach {
			status = http.StatusAccepted
		}
		route.Respond(w, status, answer)
		return nil
	})
}

func endOf[Out any](answer Out, err error) api.End {
	encoded, encodeErr := json.Marshal(answer)
	end := api.End{Answer: encoded}
	switch {
	case err != nil:
		end.Error = sandbox.Public(err)
	case encodeErr != nil:
		end.Error = sandbox.Public(encodeErr)
	}
	return end
}

// progressWriter writes the answer to an operation that is followed.
type progressWriter struct {
	keepAlive       sync.WaitGroup
	cancelKeepAlive context.CancelFunc

	mu sync.Mutex
	w  http.ResponseWriter
}

func startProgress(ctx context.Context, w http.ResponseWriter) *progressWriter {
	w.Header().Set("Content-Type", api.ProgressType)
	w.Header().Set("Cache-Control", "no-store")
	// This keeps nginx from holding the lines back.
	w.Header().Set("X-Accel-Buffering", "no")
	ctx, cancel := context.WithCancel(ctx)
	p := &progressWriter{w: w, cancelKeepAlive: cancel}
	p.keepAlive.Go(func() {
		for pace.Sleep(ctx, api.KeepAliveEvery) == nil {
			p.write(api.Progress{})
		}
	})
	return p
}

// write reports no error. It fails only if the client has left, which ends the request's context.
func (p *progressWriter) write(progress api.Progress) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = json.NewEncoder(p.w).Encode(progress)
	_ = http.NewResponseController(p.w).Flush()
}

func (p *progressWriter) stopKeepAlive() {
	p.cancelKeepAlive()
	p.keepAlive.Wait()
}

func (p *progressWriter) end(end api.End) {
	p.stopKeepAlive()
	p.write(api.Progress{End: &end})
}
