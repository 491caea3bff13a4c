package starter_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func TestFollowEgressGivesEachConnectionOnceThroughAnOutage(t *testing.T) {
	t.Parallel()
	at := func(second int, host string) sandbox.Connection {
		return sandbox.Connection{Time: time.Date(2026, 1, 1, 0, 0, second, 0, time.FixedZone("", 1800)), Host: host}
	}
	answers := make(chan []sandbox.Connection, 3)
	answers <- []sandbox.Connection{at(1, "dropped"), at(3, "twice")}
	answers <- nil
	answers <- []sandbox.Connection{at(2, "late"), at(3, "twice"), at(3, "twice")}
	close(answers)
	worker := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == api.Prefix+"/info" {
			_, _ = io.WriteString(w, `{"follows": true}`)
			return
		}
		switch connections, more := <-answers; {
		case !more:
			http.Error(w, `{"error": {"code": "not_found", "message": "it is removed"}}`, http.StatusNotFound)
		case connections == nil:
			w.WriteHeader(http.StatusBadGateway)
		default:
			_ = json.NewEncoder(w).Encode(connections)
		}
	}))
	defer worker.Close()

	var hosts []string
	client := starter.New(starter.Config{URL: worker.URL, Patience: time.Hour})
	err := client.FollowEgress(t.Context(), "web", func(connection sandbox.Connection) error {
		hosts = append(hosts, connection.Host)
		return nil
	})
	require.Equal(t, sandbox.CodeNotFound, sandbox.CodeOf(err))
	require.Equal(t, []string{"dropped", "twice", "late", "twice"}, hosts)
}
