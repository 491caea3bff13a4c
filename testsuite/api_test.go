package testsuite_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
)

func (w *world) curl(args ...string) string {
	w.Helper()
	flags := []string{"--silent", "--show-error", "--max-time", "120"}
	output, err := testenv.Output(w.Context(), nil, testenv.Program(w, "curl"), append(flags, args...)...)
	require.NoError(w, err)
	return output
}

// api calls a route with curl, given as "METHOD /path", and requires a status.
func (w *world) api(status int, route, body string, headers ...string) string {
	w.Helper()
	method, path, _ := strings.Cut(route, " ")
	args := []string{"--request", method, w.file("url") + "/api/v1" + path, "--write-out", "%{http_code}"}
	if body != "" {
		args = append(args, "--json", body)
	}
	for _, header := range append(headers, "Authorization: Bearer "+w.file("token")) {
		args = append(args, "--header", header)
	}
	answer, found := strings.CutSuffix(w.curl(args...), strconv.Itoa(status))
	require.True(w, found, "%s: %s", route, answer)
	return answer
}

// field returns a field of a JSON document by its path, such as "items.0.id".
func field(document, path string) string {
	value := json.RawMessage(document)
	for key := range strings.SplitSeq(path, ".") {
		var object map[string]json.RawMessage
		var list []json.RawMessage
		if i, err := strconv.Atoi(key); err == nil && json.Unmarshal(value, &list) == nil && i < len(list) {
			value = list[i]
		} else {
			_ = json.Unmarshal(value, &object)
			value = object[key]
		}
	}
	return strings.Trim(string(value), `"`)
}

func TestEveryCommandHasARoute(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	const web, main = "/sandboxes/web", "/sandboxes/web/conversations/main"
	create := `{"name": "web", "spec": {"agent": "scripted", "memory": "1GiB", "idle": {"pause": "1h"}}, ` +
		`"setup_script": "echo set up"}`
	require.Equal(t, "RUNNING", field(w.api(200, "POST /sandboxes", create, "Idempotency-Key: one"), "status"))
	w.api(200, "POST /sandboxes", create, "Idempotency-Key: one")
	require.Equal(t, "conflict", field(w.api(409, "POST /sandboxes", create), "error.code"))
	require.Equal(t, "set up\n", w.api(200, "GET "+web+"/setup-log", ""))

	prompted := w.api(200, "POST "+main+"/prompt", `{"text": "The codeword is PELICAN.\n!echo one > notes"}`)
	checkpoint := field(prompted, "checkpoint")
	require.Contains(t, w.api(200, "GET "+main+"/diff", ""), "+one")
	executed := w.api(200, "POST "+web+"/exec", `{"command": ["sh", "-c", "cat notes -; exit 3"], "stdin": "in"}`)
	require.JSONEq(t, `{"exit_code": 3, "stdout": "one\nin", "stderr": ""}`, executed)
	require.Contains(t, w.api(200, "GET "+web+"/files?path=notes", ""), "one\n")

	require.Equal(t, "web", field(w.api(200, "GET /df", ""), "sandboxes.0.name"))

	const tree = web + "/working-trees/mine"
	require.Equal(t, "notes", field(w.api(200, "GET "+web+"/unsaved", ""), "files.0"))
	changed, _, _ := strings.Cut(w.api(200, "GET "+tree+"/changes", ""), "\n")
	require.Equal(t, "notes", field(changed, "files.0.path"))
	w.api(200, "POST "+tree+"/applied?checkpoint="+field(changed, "checkpoint"), "")
	require.Equal(t, "0", field(w.api(200, "GET "+web+"/unsaved", ""), "file_count"))
	compared, _, _ := strings.Cut(w.api(200, "POST "+tree+"/compare", "{}\n"), "\n")
	syncFrom := func(base string) string {
		uploaded := w.api(200, "POST "+web+"/uploads", `{"working_tree": "mine", "base": "`+base+`"}`+"\n")
		return "POST " + web + "/sync?upload=" + field(uploaded, "checksum")
	}
	require.Contains(t, w.api(409, syncFrom(field(changed, "base")), ""), "sync again")
	require.Equal(t, "before-sync", field(w.api(200, syncFrom(field(compared, "base")), ""), "checkpoint.cause"))

	require.Equal(t, "true", field(w.api(200, "PATCH "+web, `{"spec": {"model": "large"}}`), "settings_pending"))
	for _, step := range [][2]string{
		{"pause", "paused"},
		{"stop", "stopped"},
		{"restart", "running"},
		{"reset?keep_workspace=true", "running"},
		{"reset?keep_workspace=true&no_cache=true", "running"},
		{"checkpoints", "running"},
		{"restore?checkpoint=" + checkpoint, "running"},
		{"recycle", "recycled"},
		{"resume", "running"},
	} {
		require.Equal(t, step[1], field(w.api(200, "POST "+web+"/"+step[0], ""), "state"), step[0])
	}
	require.Equal(t, "idea", field(w.api(200, "POST "+web+"/conversations", `{"name": "idea"}`), "conversation.name"))
	require.Equal(t, "1", field(w.api(200, "POST "+main+"/fork", `{"to": "web/copy", "at": 1}`), "conversation.turns"))
	require.Contains(t, field(w.api(200, "POST "+main+"/summary", ""), "summary"), "PELICAN")
	w.api(200, "DELETE "+web+"/conversations/idea", "")

	w.api(202, "POST "+main+"/prompt?detach=true", `{"text": "!echo first\n!`+gated("a")+`"}`, "Idempotency-Key: two")
	w.awaitFile("web", "a.started")
	require.Equal(t, "Waiting for the agent", field(w.api(200, "GET "+web+"/operations/two", ""), "step"))
	require.Equal(t, "live_turn", field(w.api(200, "POST "+main+"/steer", `{"text": "!echo steered"}`), "delivery"))
	go w.run("exec", "web", "--", "touch", "a.go")
	all := w.api(200, "GET "+main+"/turns/2/events", "")
	require.Regexp(t, `(?s)^id: 1\ndata: \{"seq":1,"kind":"prompt".*"kind":"end"`, all)
	require.Equal(t, strings.SplitN(all, "\n\n", 4)[3], w.api(200, "GET "+main+"/turns/2/events", "", "Last-Event-ID: 3"))
	testenv.Eventually(t, "the prompt has completed", func() bool {
		return field(w.api(200, "GET "+web+"/operations/two", ""), "phase") == "completed"
	})
	require.Equal(t, "0", field(w.api(200, "POST "+main+"/cancel", ""), "turn"))

	require.Equal(t, "MISSING", field(w.api(200, "POST "+web+"/archive", ""), "status"))
	w.api(409, "POST "+main+"/prompt", `{"text": "hello"}`)
	w.api(200, "DELETE "+web, "")
	require.Equal(t, "not_found", field(w.api(404, "GET "+web+"/status", ""), "error.code"))
	misspelled := w.api(422, "POST /sandboxes", `{"spec": {"imgae": "x"}}`)
	require.Contains(t, field(misspelled, "error.message"), "body.spec.imgae")
	workersFile := w.write("private", "x")
	refused := w.api(400, "POST /sandboxes", `{"spec": {"setup": "`+workersFile+`"}}`)
	require.Contains(t, refused, "upload it first", "a spec cannot name a file of the worker's")
	require.NotEmpty(t, field(w.api(200, "GET /openapi.json", ""), "paths./sandboxes/{sandbox}/restart.post.summary"))
}

func TestTheOpenHandsRoutes(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	start := func(body string) (conversation, box string) {
		task := w.api(200, "POST /app-conversations", body)
		testenv.Eventually(t, "the task has ended", func() bool {
			task = field(w.api(200, "GET /app-conversations/start-tasks?ids="+field(task, "id"), ""), "0")
			return field(task, "status") == "READY" || field(task, "status") == "ERROR"
		})
		require.Equal(t, "READY", field(task, "status"), task)
		return field(task, "app_conversation_id"), field(task, "sandbox_id")
	}
	repo := w.repository("app", map[string]string{"README": "hello"})
	first, box := start(`{"title": "Birds", "llm_model": "large", "trigger": "gui", "sandbox_id": null, ` +
		`"spec": {"agent": "scripted"}, "selected_branch": "main",
		"selected_repository": "file://` + repo + `",
		"initial_message": {"role": "user", "content": [{"type": "text", "text": "!cat README"}]}}`)
	require.Regexp(t, `^[0-9a-f]{32}$`, first)
	found := w.api(200, "GET /app-conversations?ids="+first+"&ids=unknown", "")
	require.Equal(t, []string{"Birds", "large", "RUNNING", box, "null"}, []string{
		field(found, "0.title"),
		field(found, "0.llm_model"),
		field(found, "0.sandbox_status"),
		field(found, "0.sandbox_id"),
		field(found, "1"),
	})

	w.api(200, "POST /app-conversations/"+first+"/send-message", `{"content": [{"type": "text", "text": "model?"}]}`)
	name := field(found, "0.name")
	testenv.Eventually(t, "both prompts have run", func() bool { return len(w.turns(name)) == 2 })
	require.Equal(t, []string{"hello", "large"}, []string{w.turns(name)[0].Reply, w.turns(name)[1].Reply})

	cleared := w.api(200, "POST /app-conversations/"+first+"/clear", "")
	require.Equal(t, first, field(cleared, "parent_conversation_id"))
	third, same := start(`{"sandbox_id": "` + box + `"}`)
	require.Equal(t, box, same)
	require.Equal(t, "3\n", w.api(200, "GET /app-conversations/count", ""))
	page := w.api(200, "GET /app-conversations/search?limit=2", "")
	rest := w.api(200, "GET /app-conversations/search?page_id="+field(page, "next_page_id"), "")
	require.Equal(t, []string{"null", ""}, []string{field(rest, "next_page_id"), field(rest, "items.1")})

	w.api(200, "POST /sandboxes/"+box+"/pause", "")
	require.Equal(t, "PAUSED", field(w.api(200, "GET /sandboxes/search", ""), "items.0.status"))
	for _, id := range []string{first, third, field(cleared, "id")} {
		require.Equal(t, box, field(w.api(200, "GET /sandboxes?id="+box, ""), "0.id"))
		w.api(200, "DELETE /app-conversations/"+id, "")
	}
	require.Equal(t, "[null]\n", w.api(200, "GET /sandboxes?id="+box, ""))
}

func TestHealthMetricsLogsAndDoctor(t *testing.T) {
	t.Parallel()
	w := onDocker(t, "--log-format", "json")
	w.create("web", w.script(counting))
	w.prompt("web", "hello")
	w.exits(1, "set", "web", "-e", "BREAK=1", "--restart")
	var metrics string
	testenv.Eventually(t, "the SDK's counters, which are reported each second, are there", func() bool {
		metrics = w.curl(w.file("url")+"/metrics", "--oauth2-bearer", w.file("token"))
		return strings.Contains(metrics, "temporal_workflow_failed_total{")
	})
	for _, line := range []string{
		`respawn_operation_seconds_count\{operation="Create",outcome="ok"\} 1`,
		`respawn_compensations_total\{operation="Restart"\} 1`,
		`respawn_turns_total\{memory="fresh"\} 1`,
		`respawn_stored_bytes_total [1-9]`,
		`temporal_activity_schedule_to_start_latency_seconds_bucket\{.*task_queue="respawn_local"`,
		`temporal_workflow_task_schedule_to_start_latency_seconds_count\{`,
		`temporal_worker_task_slots_available\{`,
		`temporal_request_total\{`,
	} {
		require.Regexp(t, line, metrics)
	}
	require.NotContains(t, w.logs(), "metrics is left out")
	require.Contains(t, w.logs(), `"msg":"operation failed","operation":"Restart"`)
	require.JSONEq(t, `{"docker": true, "guest": true, "temporal": true, "bucket": true}`, w.curl(w.file("url")+"/health"))
	w.ok("doctor")

	bucket := filepath.Join(w.home, "bucket")
	require.NoError(t, os.Rename(bucket, bucket+".away"))
	require.Regexp(t, `FAIL bucket .*check --bucket`, w.exits(1, "doctor").stdout)
	require.Contains(t, w.curl(w.file("url")+"/health", "--write-out", "%{http_code}"), "503")
	require.NoError(t, os.Rename(bucket+".away", bucket))
	w.dev.end(syscall.SIGTERM)
	require.Regexp(t, `(?s)FAIL worker .*respawn dev.*ok   docker`, w.exits(5, "doctor").stdout)
}
