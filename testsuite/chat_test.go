package testsuite_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// Keys, as a terminal sends them.
const (
	keyEsc   = "\x1b"
	keyUp    = "\x1b[A"
	keyCtrlD = "\x04"
)

// chat opens respawn chat, and waits for its prompt. It returns what came before that.
func (w *world) chat(arg, conversation string) (chat *terminal, greeting string) {
	w.Helper()
	chat = w.onTerminal([]string{"NO_COLOR=1"}, "chat", arg)
	greeting = chat.expect("", "/help lists the commands")
	return chat, greeting + chat.expect("", conversation+"> ")
}

func (t *terminal) leaveChat() {
	t.Helper()
	t.expect(keyCtrlD, "")
	require.Zero(t, t.exitCode())
}

func TestADayInChat(t *testing.T) {
	t.Parallel()
	const secret = "made-up-deploy-secret"
	shared := newWorld(t, "")
	shared.write("secrets.env", "DEPLOY="+secret)
	shared.start()
	shared.create("web", "--model", "small", "--secret", "DEPLOY")
	inNewThread := func(t *testing.T, ref string) (*world, *terminal) {
		w := shared.in(t)
		w.ok("new", ref)
		chat, _ := w.chat(ref, ref)
		return w, chat
	}

	t.Run("Esc cancels the turn and swallows no key", func(t *testing.T) {
		w, chat := inNewThread(t, "web/esc")
		chat.expect("!sleep 1000\r", "● sleep 1000")
		chat.expect(keyEsc, "turn 1 was cancelled")
		chat.expect("/model\r", "The model is small.")

		chat.expect("!sleep 1001\r", "● sleep 1001")
		chat.expect(keyEsc+"Please, which model?\r", "turn 2 was cancelled")
		chat.expect("", "small\r\n")
		// This prompt may be steered, queued or not yet admitted when the Esc comes. In no case does it go on.
		chat.expect("!sleep 1002\r"+keyEsc+"/model\r", "The model is small.")
		chat.leaveChat()
		require.Equal(t, "Please, which model?", w.turns("web/esc")[2].Prompt)
	})

	t.Run("a message has several lines", func(t *testing.T) {
		w, chat := inNewThread(t, "web/lines")
		chat.expect("one\ntwo\\\rthree"+keyEsc+"\r\x1b[200~all:\r\tmake\r\x1b[201~model?\r", "small\r\n")
		chat.expect("/model\r", "The model is small.") // A command waits until the turn is recorded.
		chat.leaveChat()
		require.Equal(t, "one\ntwo\nthree\nall:\n\tmake\nmodel?", w.turns("web/lines")[0].Prompt)
	})

	t.Run("a command shows the start of its output", func(t *testing.T) {
		_, chat := inNewThread(t, "web/output")
		require.Contains(t, chat.expect("!seq 101 200\r", "│ … 95 more lines"), "│ 105")
	})

	t.Run("the last turns and history are back, less the secrets", func(t *testing.T) {
		w, chat := inNewThread(t, "web/back")
		chat.expect("!expr 4000 + 321\r", "4321")
		chat.expect("!expr 5000 + 321 # "+secret+"\r", "5321")
		chat.expect("/model\r", "The model is small.")
		chat.leaveChat()
		require.NotContains(t, w.file("chat", "history"), "5000")

		chat, greeting := w.chat("web/back", "web/back")
		require.Contains(t, greeting, "> !expr 4000 + 321")
		require.Contains(t, greeting, "5321")
		chat.expect(keyUp+keyUp+"\r", "│ 4321")
	})

	t.Run("the next chat goes on where a command moved to", func(t *testing.T) {
		w := shared.in(t)
		chat, _ := w.chat("web", "web/main")
		chat.expect("/model large\r", "web/main-2> ")
		chat.leaveChat()
		chat, greeting := w.chat("web", "web/main-2")
		require.Contains(t, greeting, "respawn chat web/main\r\n")
		chat.leaveChat()

		chat, greeting = w.chat("web/main", "web/main")
		require.Contains(t, greeting, "respawn chat web/main-2\r\n")
		chat.expect("model?\r", "small\r\n")
		chat.leaveChat()
		_, greeting = w.chat("web", "web/main")
		require.NotContains(t, greeting, "main-2")
	})
}
