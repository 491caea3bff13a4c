package testsuite_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
)

// editor is a client of "respawn acp", with the sandbox's first conversation loaded.
type editor struct {
	*world
	conn    *acp.Conn
	session string
	updates chan acp.Update
	close   func()
}

const editorFolder = "/home/dev/app"

func (w *world) openEditor(name string) *editor {
	w.Helper()
	cmd := w.command("acp", name)
	stdin, stdinErr := cmd.StdinPipe()
	stdout, stdoutErr := cmd.StdoutPipe()
	require.NoError(w, errors.Join(stdinErr, stdoutErr, cmd.Start()))
	e := &editor{world: w, updates: make(chan acp.Update, 100)}
	e.conn = acp.NewConn(w.Context(), stdout, stdin, map[string]acp.Handler{
		acp.MethodUpdate: acp.Handle(func(_ context.Context, _ *acp.Conn, n acp.Notification) (acp.Empty, error) {
			e.updates <- n.Update
			return acp.Empty{}, nil
		}),
	})
	e.close = func() { require.NoError(w, errors.Join(stdin.Close(), cmd.Wait())) }

	listed, err := acp.Call[acp.ListResult](w.Context(), e.conn, acp.MethodList, acp.Empty{})
	require.NoError(w, err)
	e.session = listed.Sessions[0].SessionID
	params := acp.SessionParams{SessionID: e.session, CWD: editorFolder}
	_, err = acp.Call[acp.Empty](w.Context(), e.conn, acp.MethodLoad, params)
	require.NoError(w, err)
	return e
}

// send returns the turn's stop reason.
func (e *editor) send(blocks ...acp.Block) string {
	e.Helper()
	prompt := acp.PromptParams{SessionID: e.session, Prompt: blocks}
	ended, err := acp.Call[acp.PromptResult](e.Context(), e.conn, acp.MethodPrompt, prompt)
	require.NoError(e, err)
	return ended.StopReason
}

// next passes over updates of other kinds.
func (e *editor) next(kind acp.UpdateKind) acp.Update {
	e.Helper()
	for {
		select {
		case update := <-e.updates:
			if update.Kind == kind {
				return update
			}
		case <-time.After(time.Minute):
			require.FailNow(e, "the editor got no "+string(kind))
		}
	}
}

func TestAnEditorsThreadOutlivesTheContainer(t *testing.T) {
	t.Parallel()
	acpx, node := testenv.Program(t, "acpx"), testenv.Program(t, "node")
	w := onDocker(t)
	w.create("web")
	folder := filepath.Dir(w.write("checkout/.keep", ""))
	// acpx keeps its agent for a second after a prompt, and refuses a prompt that meets it letting go.
	client := func(args ...string) string {
		ctx := t.Context()
		agent := testenv.Built(t, "respawn") + " acp web"
		args = append([]string{acpx, "--cwd", folder, "--ttl", "1", "--agent", agent}, args...)
		output, err := testenv.Output(ctx, w.env, node, args...)
		require.NoError(t, err)
		testenv.Eventually(t, "acpx has let its agent go", func() bool {
			owners, _ := filepath.Glob(filepath.Join(w.home, ".acpx/queues/*.lock"))
			return owners == nil
		})
		return output
	}
	client("sessions", "new")
	require.Contains(t, client("prompt", "The codeword is PELICAN.\n!echo draft > "+folder+"/notes; pwd"), folder+"\n")
	require.Equal(t, "draft", w.sh("web", "cat notes"))

	w.destroy("web")
	require.Contains(t, client("prompt", askCodeword), "I remember PELICAN.")
	require.Contains(t, client("prompt", "/new"), "You are now in web/editor-3")
	require.Contains(t, client("prompt", askCodeword), "I know of none.")
	require.Len(t, w.turns("web/editor-2"), 2)
}

func TestAnEditorCanListLoadAndCancel(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web")
	w.prompt("web", "!echo earlier")
	e := w.openEditor("web")
	defer e.close()
	replayed := []string{(<-e.updates).Text(), (<-e.updates).Title, (<-e.updates).Text()}
	require.Equal(t, []string{"!echo earlier", "echo earlier", "earlier"}, replayed)
	require.Contains(t, fmt.Sprint((<-e.updates).Commands), "{reset ")

	go func() {
		<-e.updates // the tool call is streamed while it runs
		assert.NoError(t, e.conn.Cancel(t.Context(), e.session))
	}()
	require.Equal(t, "cancelled", e.send(acp.Text("!sleep 1000")))
}

func TestAnEditorGetsDiffsAndTheAgentsCommandsAndItsMentionsKeepTheirLines(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web", w.awkward("")...)
	e := w.openEditor("web")
	defer e.close()
	ours := e.next(acp.Commands).Commands

	e.send(acp.Text("edit"))
	wantEdit := sandbox.Edit{Path: editorFolder + "/main.go", Old: "old", New: "new"}
	require.Equal(t, wantEdit, e.next(acp.ToolCall).Tool().Edit)
	require.Equal(t, append(ours, sandbox.Command{Name: "review"}), e.next(acp.Commands).Commands, "/reset stays ours")

	e.send(acp.Text("Explain"), acp.Block{Type: "resource_link", URI: "file://" + editorFolder + "/main.go#L10:20"})
	require.Equal(t, "Explain /workspace/project/main.go#L10:20", w.turns("web")[1].Prompt)

	w.sh("web", "echo refusal > ../model-fault")
	require.Equal(t, "refusal", e.send(acp.Text("Hello.")), "an editor has its own way to show it")
}
