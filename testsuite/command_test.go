package testsuite_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// result is how a command ended.
type result struct {
	stdout, stderr string
	code           int
}

// command returns respawn with arguments. Its limit only keeps a broken test from hanging.
func (w *world) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	w.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, w.program, args...)
	cmd.Env, cmd.Dir = w.env, w.home
	return cmd
}

// begin starts a command, and returns what waits for it.
func (w *world) begin(cmd *exec.Cmd) func() result {
	w.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	require.NoError(w, cmd.Start())
	return sync.OnceValue(func() result {
		_ = cmd.Wait()
		return result{strings.TrimSpace(stdout.String()), stderr.String(), cmd.ProcessState.ExitCode()}
	})
}

func (w *world) background(args ...string) func() result { return w.begin(w.command(args...)) }

func (w *world) run(args ...string) result { return w.background(args...)() }

// exits runs a command that must end with a code.
func (w *world) exits(code int, args ...string) result {
	w.Helper()
	r := w.run(args...)
	require.Equal(w, code, r.code, "respawn %s\n%s\n%s", strings.Join(args, " "), r.stdout, r.stderr)
	return r
}

func (w *world) ok(args ...string) result {
	w.Helper()
	return w.exits(0, args...)
}

func parse[T any](w *world, r result) (value T) {
	w.Helper()
	require.NoError(w, json.Unmarshal([]byte(r.stdout), &value), "%s\n%s", r.stdout, r.stderr)
	return value
}

func asJSON[T any](w *world, args ...string) T {
	w.Helper()
	return parse[T](w, w.ok(append([]string{"--json"}, args...)...))
}

// fails runs a command that must end with a code, and returns its error.
func (w *world) fails(code int, args ...string) sandbox.Error {
	w.Helper()
	return parse[struct{ Error sandbox.Error }](w, w.exits(code, append([]string{"--json"}, args...)...)).Error
}

func (w *world) operate(args ...string) starter.Outcome {
	w.Helper()
	return asJSON[starter.Outcome](w, args...)
}

// creating returns the command that creates a sandbox with the scripted agent.
func (w *world) creating(name string, flags ...string) []string {
	return append([]string{"create", name, "--agent", "scripted", "--image", w.image}, flags...)
}

func (w *world) create(name string, flags ...string) starter.Outcome {
	w.Helper()
	return w.operate(w.creating(name, flags...)...)
}

// script returns the flag for a setup script.
func (w *world) script(text string) string {
	return "--setup=" + w.write(fmt.Sprintf("setup-%.4x.sh", sha256.Sum256([]byte(text))), text)
}

func (w *world) status(name string) sandbox.Sandbox {
	w.Helper()
	return asJSON[sandbox.Sandbox](w, "status", name)
}

func (w *world) prompt(conversation, text string) starter.Reply {
	w.Helper()
	return asJSON[starter.Reply](w, "prompt", conversation, text)
}

func (w *world) turns(conversation string) []sandbox.Turn {
	w.Helper()
	return asJSON[[]sandbox.Turn](w, "log", conversation)
}

// sh runs a shell line in a sandbox, and returns its output.
func (w *world) sh(name, line string) string {
	w.Helper()
	return w.ok("exec", name, "--", "sh", "-c", line).stdout
}

func (w *world) awaitState(name string, state sandbox.State) {
	w.Helper()
	testenv.Eventually(w, name+" is "+string(state), func() bool {
		box := w.status(name)
		return box.State == state && box.Operation == nil
	})
}

func (w *world) awaitStep(name, step string) {
	w.Helper()
	testenv.Eventually(w, name+" is at "+step, func() bool {
		return strings.Contains(w.run("status", name, "--json").stdout, `"step": "`+step+`"`)
	})
}

func (w *world) awaitFile(name, path string) {
	w.Helper()
	w.sh(name, "until [ -e "+path+" ]; do sleep 0.05; done")
}

// gated is a shell line that makes the file NAME.started, and then waits for NAME.go.
func gated(name string) string {
	return fmt.Sprintf("echo x >> %[1]s.started; until [ -e %[1]s.go ]; do sleep 0.05; done; echo passed %[1]s", name)
}

// liveTurn starts a turn that lasts until the file GATE.go is made.
func (w *world) liveTurn(conversation, gate string, flags ...string) func() result {
	w.Helper()
	wait := w.background(append([]string{"prompt", conversation, "--json", "!" + gated(gate)}, flags...)...)
	w.awaitFile(conversation, gate+".started")
	return wait
}

const askCodeword = "What is the codeword?"

// requireRecall asks the scripted agent for every codeword that it knows.
func (w *world) requireRecall(conversation string, memory sandbox.Memory, words string) starter.Reply {
	w.Helper()
	reply := w.prompt(conversation, askCodeword)
	require.Equal(w, "I remember "+words+".", reply.Reply)
	require.Equal(w, memory, reply.Memory, reply.MemoryReason)
	return reply
}

func (w *world) git(dir string, args ...string) string {
	w.Helper()
	flags := []string{"-C", dir, "-c", "user.name=Test", "-c", "user.email=test@example.com"}
	output, err := testenv.Output(w.Context(), []string{"HOME=" + w.home}, "git", append(flags, args...)...)
	require.NoError(w, err)
	return output
}

// repository makes one with a commit of files.
func (w *world) repository(name string, files map[string]string) string {
	w.Helper()
	for path, content := range files {
		w.write(filepath.Join(name, path), content)
	}
	dir := filepath.Join(w.home, name)
	w.git(dir, "init", "--quiet", "--initial-branch=main")
	w.git(dir, "add", "--all")
	w.git(dir, "commit", "--quiet", "--message=Start")
	return dir
}

// awkward returns the flags for an agent with a fault; see internal/standin.
func (w *world) awkward(fault string) []string {
	return []string{"--agent=", "--env", "AWKWARD=" + fault, "-f", w.write("awkward.yaml",
		fmt.Sprintf("agent: {command: [%q, agent], state_env: SCRIPTED_HOME, session_files: [\"sessions/*\"]}\n", standin()))}
}
