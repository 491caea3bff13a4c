package testsuite_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOpenHandsClientsGetTheAnswersThatTheyExpect(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	for _, name := range []string{"b", "c", "a"} {
		w.create(name)
	}
	send := "POST /app-conversations/" + w.status("a").Conversations[0].ID + "/send-message"

	t.Run("searches are newest first", func(t *testing.T) {
		w := w.in(t)
		for route, want := range map[string][]string{
			"GET /sandboxes/search?limit=2":         {"a", "c", "b"},
			"GET /app-conversations/search?limit=2": {"a/main", "c/main", "b/main"},
		} {
			first := w.api(200, route, "")
			second := w.api(200, route+"&page_id="+field(first, "next_page_id"), "")
			got := []string{field(first, "items.0.name"), field(first, "items.1.name"), field(second, "items.0.name")}
			assert.Equal(t, want, got)
			assert.Equal(t, "null", field(second, "next_page_id"))
		}
	})
	t.Run("a recycled sandbox is paused", func(t *testing.T) {
		w := w.in(t)
		w.ok("recycle", "b")
		require.Equal(t, "PAUSED", field(w.api(200, "GET /sandboxes?id=b", ""), "0.status"))
	})
	t.Run("an operation reports success", func(t *testing.T) {
		w := w.in(t)
		for _, route := range []string{"POST /sandboxes/c/pause", "POST /sandboxes/c/resume", "DELETE /sandboxes/c"} {
			assert.Equal(t, "true", field(w.api(200, route, ""), "success"), route)
		}
	})
	t.Run("a message that must not run is refused", func(t *testing.T) {
		w := w.in(t)
		require.Contains(t, w.api(400, send, `{"content": [{"text": "not yet"}], "run": false}`), "run")
		sent := w.api(200, send, `{"content": [{"text": "now"}], "run": true}`)
		require.Equal(t, "RUNNING", field(sent, "sandbox_status"))
		require.Equal(t, 2, w.prompt("a", "and again").Turn.Turn)
	})
}
