package starter_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func TestWaitOutlastsAWorkerThatIsAwayForLongerThanThePatience(t *testing.T) {
	t.Parallel()
	var waits atomic.Int32
	worker := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == api.Prefix+"/wait" {
			waits.Add(1)
		}
		switch waits.Load() {
		case 0:
			_, _ = io.WriteString(w, `{"follows": true}`)
		case 1:
			_, _ = io.WriteString(w, `[{"activity": "working"}]`)
		case 2, 3, 4:
			w.WriteHeader(http.StatusBadGateway)
		default:
			_, _ = io.WriteString(w, `[{"activity": "done"}]`)
		}
	}))
	defer worker.Close()

	client := starter.New(starter.Config{URL: worker.URL, Patience: 300 * time.Millisecond})
	waited, err := client.Wait(t.Context(), []sandbox.Ref{{Sandbox: "web"}}, starter.WaitOptions{})
	require.NoError(t, err)
	require.Equal(t, sandbox.ActivityDone, waited[0].Activity)
}
