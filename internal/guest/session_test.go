//go:build linux

package guest_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guest/procs"
	"github.com/respawn/respawn/internal/guestapi"
)

// stateFile returns a path in the agent's state folder, relative to the guest's folder.
func (c *testConversation) stateFile(name string) string {
	return filepath.Join("state", "agents", c.id, name)
}

func TestASessionIsLoadedAfterTheGuestRestarts(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	c := g.newConversation()
	require.Equal(t, guestapi.Attachment{}, c.load(), "there is no session yet")
	session := c.startSession().Session
	c.ask(1, "The codeword is PLUM")

	g.restart()
	g.resume()
	session.Turn = 1
	require.Equal(t, guestapi.Attachment{Session: session, CWD: g.path("workspace/project")}, c.load())
	require.Equal(t, "I remember PLUM.", c.ask(2, "Which codeword?"))
}

func TestASessionThatCannotBeLoadedGivesAReasonAndNoError(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	c := g.startConversation()
	c.ask(1, "hello")
	g.restart()
	g.resume()
	require.NoError(t, os.RemoveAll(g.path(c.stateFile("sessions"))))

	attachment := c.load()
	require.Empty(t, attachment.Session.ID)
	require.Contains(t, attachment.Reason, "scripted could not load its session: there is no session")
}

// A worker gives up on a blob that is missing and starts a new session, which may overtake the call that it gave up.
func TestAnUnpackWhoseLayersNeverComeLeavesTheSessionAlone(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	c := g.startConversation()
	c.ask(1, "The codeword is PLUM")
	in := guestapi.UnpackInput{
		Tree:   guestapi.Tree{Conversation: c.id, SessionFiles: c.agent.Launch.SessionFiles},
		Layers: checkpoint.Snapshot{{ID: "missing", Size: 100}},
	}
	_, err := guestapi.Unpack.Do(g.ctx, g.client, in)
	require.Error(t, err)
	require.Equal(t, "I remember PLUM.", c.ask(2, "Which codeword?"))
}

func TestAnAgentIsKeptUntilItsLaunchChanges(t *testing.T) {
	t.Parallel()
	c := readyGuest(t).startConversation()
	first := c.ask(1, "!echo $PPID")
	c.agent.Launch.Secrets["KEY"] = "rotated-made-up-key"
	c.load()
	require.Equal(t, first, c.ask(2, "!echo $PPID"))

	c.agent.Launch.Env["SCRIPTED_MODEL"] = "large"
	c.load()
	require.Equal(t, "large", c.ask(3, "model?"))
}

func TestAnAgentIsReplacedAsSoonAsItsHelperIsSignalled(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	require.NoError(t, err)
	// The helper has filled its memory when the agent starts, so that it takes a while to end, as an agent's CLI does.
	const withHelper = `rm -f filled; mkfifo filled
		dd if=/dev/zero bs=64M count=1 >filled & echo $! >helper.pid
		exec 3<filled; head -c1 <&3 >/dev/null; exec "$0" scripted-agent`
	c := readyGuest(t).newConversation()
	c.agent.Launch.Command = []string{"sh", "-c", withHelper, self}
	c.startSession()
	c.ask(1, "hello")

	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGSTOP} {
		helper := c.read("workspace/project/helper.pid")
		pid, err := strconv.Atoi(strings.TrimSpace(helper))
		require.NoError(t, err)
		require.NoError(t, syscall.Kill(pid, signal))
		c.load()
		require.NotEqual(t, helper, c.read("workspace/project/helper.pid"), signal)
	}
}

func TestAnIdleAgentIsEndedAndItsSessionKept(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	c := g.startConversation()
	c.ask(1, "hello")
	c.agent.Launch.Env["RESPAWN_AGENT_IDLE"] = "1s"
	c.load()
	eventually(t, func() bool {
		return slices.Equal([]int{g.cmd.Process.Pid}, procs.Family(0, g.family()))
	})
	require.Equal(t, 1, c.load().Session.Turn)
}

func TestAnAgentThatCannotStartIsExplained(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	for want, command := range map[string][]string{
		"could not start: its command is not in the image": {"no-such-agent"},
		"could not start: it exited 4: bad key " + masked:  {"sh", "-c", "echo bad key $TOKEN >&2; exit 4"},
	} {
		c := g.newConversation()
		c.agent.Launch.Command = command
		_, err := guestapi.StartSession.Do(g.ctx, g.client, c.agent)
		requireCode(t, guestapi.CodeAgentFailed, err)
		require.ErrorContains(t, err, want)
	}

	c := g.newConversation()
	c.agent.Launch.Model = "unknown"
	_, err := guestapi.StartSession.Do(g.ctx, g.client, c.agent)
	require.ErrorContains(t, err, `could not start: it refused the model "unknown"`)
}

func TestTheStateFolderGetsTheUsersConfigurationTheSettingsAndTheLogin(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	c := g.newConversation()
	c.agent.Config = "checksum"
	c.agent.Launch.Settings = map[string]json.RawMessage{"settings.json": []byte(`{"tools": {"ours": 1}}`)}
	c.agent.Launch.Imports = map[string]string{"servers.json": "imported.json"}
	c.agent.Launch.SecretFiles["auth.json"] = "made-up-login"
	_, err := guestapi.StartSession.Do(g.ctx, g.client, c.agent)
	requireCode(t, guestapi.CodeNeedsConfig, err)

	config := archive(t, map[string]string{"settings.json": `{"tools": {"theirs": 2}}`, "servers.json": `{"a": 3}`})
	_, err = guestapi.PutAgentConfig.Send(g.ctx, g.client, "checksum", bytes.NewReader(config))
	require.NoError(t, err)
	c.startSession()
	require.JSONEq(t, `{"tools": {"ours": 1, "theirs": 2}}`, g.read(c.stateFile("settings.json")))
	require.JSONEq(t, `{"a": 3}`, g.read(c.stateFile("imported.json")))
	require.Equal(t, "made-up-login", g.read(c.stateFile("auth.json")))

	g.write(c.stateFile("auth.json"), "refreshed-by-the-agent")
	g.restart()
	g.resume()
	c.startSession()
	require.Equal(t, "refreshed-by-the-agent", g.read(c.stateFile("auth.json")))
}

func TestForgetRemovesAConversationsSession(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	c := g.startConversation()
	c.ask(1, "hello")
	call(g, guestapi.Forget, c.id)
	require.NoDirExists(t, g.path(c.stateFile("")))
	require.Empty(t, c.load().Session.ID)
}
