package testsuite_test

import (
	"bytes"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/protobuf/proto"
)

// histories returns the history of every workflow that a query finds, by id and run.
func (w *world) histories(query string) map[string]*history.History {
	w.Helper()
	temporal := w.temporal()
	all := map[string]*history.History{}
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: query, PageSize: 1000}
	listed, err := temporal.ListWorkflow(w.Context(), request)
	require.NoError(w, err)
	for _, info := range listed.GetExecutions() {
		execution := info.GetExecution()
		key := execution.GetWorkflowId() + " " + execution.GetRunId()
		all[key] = w.history(temporal, execution.GetWorkflowId(), execution.GetRunId())
	}
	return all
}

func (w *world) history(temporal client.Client, id, run string) *history.History {
	w.Helper()
	whole := &history.History{}
	events := temporal.GetWorkflowHistory(w.Context(), id, run, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	for events.HasNext() {
		event, err := events.Next()
		require.NoError(w, err)
		whole.Events = append(whole.Events, event)
	}
	return whole
}

// requireNoSecret searches the bucket, unpacked, every history, the log and what the engine knows.
func (w *world) requireNoSecret(secrets ...string) {
	w.Helper()
	places := map[string][]byte{"the log": []byte(w.logs())}
	decoder, err := zstd.NewReader(nil)
	require.NoError(w, err)
	defer decoder.Close()
	w.walk("bucket", func(path string, content []byte) {
		unpacked, _ := decoder.DecodeAll(content, nil)
		places[path] = append(content, unpacked...)
	})
	histories := w.histories("")
	require.NotEmpty(w, histories)
	for id, whole := range histories {
		places["the history of "+id], err = proto.Marshal(whole)
		require.NoError(w, err)
	}
	if containers, _ := w.resources(); w.engine != "" && containers != nil {
		places["docker inspect"] = []byte(w.engine.Run(w, append([]string{"inspect"}, containers...)...))
	}
	for place, content := range places {
		for _, secret := range secrets {
			require.False(w, bytes.Contains(content, []byte(secret)), "%s holds %s", place, secret)
		}
	}
}

func TestNoSecretReachesTheBucketAHistoryOrALog(t *testing.T) {
	t.Parallel()
	const first, rotated, planted = "first-made-up-value", "second-made-up-value", "a-planted-login"
	w := onDocker(t)
	w.write("secrets.env", "NPM_TOKEN="+first)
	w.create("web", "--secret", "NPM_TOKEN", w.script(`echo "setup has $NPM_TOKEN"; test -z "$BREAK"`))
	const (
		printToken  = `!printf %.6s "$NPM_TOKEN"; sleep 0.1; echo "$NPM_TOKEN" | cut -c 7-`
		writeLogins = `!cd "$SCRIPTED_HOME"; ` +
			`for name in auth.json .credentials.json history.jsonl sessions/history.jsonl; ` +
			`do echo a-planted-"login" > $name; done`
		linkLogins = `!cd "$SCRIPTED_HOME"; ln -s ../auth.json sessions/soft.jsonl; ` +
			`ln .credentials.json sessions/hard.jsonl`
	)
	reply := w.prompt("web", printToken+"\n"+writeLogins+"\n"+linkLogins)
	require.Equal(t, strings.Repeat("*", len(first)), reply.Reply)
	w.prompt("web", "The token is "+first)
	require.Equal(t, "setup has "+strings.Repeat("*", len(first)), w.ok("log", "web", "--setup").stdout)

	w.write("secrets.env", "NPM_TOKEN="+rotated)
	w.ok("restart", "web")
	require.Equal(t, rotated, w.sh("web", "echo $NPM_TOKEN"))
	w.prompt("web", "!echo $NPM_TOKEN; echo first-made-up-'value'")
	require.Contains(t, w.fails(1, "set", "web", "-e", "BREAK=1", "--restart").Message, "setup has ****")
	require.Empty(t, w.sh("web", "grep -rl -e made-up-value /workspace /etc /root /tmp || true"))
	w.requireNoSecret(first, rotated, planted)
}

func TestASpecReachesOnlyTheSecretsThatTheWorkerOffers(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.env = append(w.env, "PRIVATE=of-the-worker-alone", "RESPAWN_SECRET_OFFERED=offered-value")
	w.start()
	require.Contains(t, w.fails(2, w.creating("web", "--secret", "PRIVATE")...).Message, "PRIVATE is not set")
	w.create("web", "--secret", "OFFERED")
	require.Equal(t, "offered-value", w.sh("web", "echo $OFFERED$PRIVATE$RESPAWN_TOKEN"))
}

func TestTheSecretCommandDecidesByLabelAndIsAskedForTheGitTokenAtEachTurn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	source := w.repository("source", map[string]string{"README": "hello"})
	w.git(w.home, "clone", "--quiet", "--bare", source, "served/app.git")
	w.git(filepath.Join(w.home, "served/app.git"), "config", "http.receivepack", "true")
	backend := &cgi.Handler{
		Path: filepath.Join(w.git(source, "--exec-path"), "git-http-backend"),
		Env:  []string{"GIT_PROJECT_ROOT=" + w.home + "/served", "GIT_HTTP_EXPORT_ALL=1"},
	}
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if _, token, _ := r.BasicAuth(); token != w.file("valid") {
			rw.Header().Set("WWW-Authenticate", "Basic")
			rw.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(rw, r)
	}))
	defer server.Close()
	tokenFile := w.write("valid", "token-number-one")
	w.start("--secret-command", `grep -q '"customer":"acme"' && [ "$SECRET_NAME" = ACME_GIT ] && cat `+tokenFile)

	private := []string{"--repo", server.URL + "/app.git", "--git-name", "Build Bot"}
	require.Contains(t, w.fails(1, w.creating("web", private...)...).Message, "--git-token-secret")
	private = append(private, "--git-token-secret", "ACME_GIT")
	forOtherCustomer := w.creating("web", append(private, "-l", "customer=other")...)
	require.Contains(t, w.fails(2, forOtherCustomer...).Message, "no secret ACME_GIT")
	w.create("web", append(private, "-l", "customer=acme")...)
	w.write("valid", "token-number-two")
	w.prompt("web", "!echo more >> README && git commit -qam More && git push -q")
	require.Equal(t, "Build Bot: More", w.git(filepath.Join(w.home, "served/app.git"), "log", "-1", "--format=%an: %s"))
	w.requireNoSecret("token-number-one", "token-number-two")
}
