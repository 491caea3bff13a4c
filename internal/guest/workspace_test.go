//go:build linux

package guest_test

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

const markerFile = "workspace/.respawn-volume"

// snapshot keeps the layers of a tree, as a worker does in the bucket.
type snapshot struct {
	tree     guestapi.Tree
	format   checkpoint.Format
	layers   checkpoint.Snapshot
	contents []string
	packed   guestapi.Packed
}

// begin starts a Pack or a Settle and waits for the first byte of its layer. finish reads the rest.
func (s *snapshot) begin(g *testGuest, pack guestapi.Stream[guestapi.PackInput]) (finish func()) {
	id := uuid.NewString()
	in := guestapi.PackInput{Tree: s.tree, Base: s.layers, ID: id, Format: s.format}
	stream := bufio.NewReader(open(g, pack, in, nil))
	packed, err := guestapi.ReadLine[guestapi.Packed](stream, 4<<10)
	require.NoError(g.t, err)
	_, _ = stream.Peek(1) // an empty layer has no first byte
	return func() {
		content := readAll(g.t, stream)
		s.packed = packed
		s.layers = s.layers[:packed.Keep]
		s.contents = s.contents[:packed.Keep]
		if !packed.Empty {
			s.layers = append(s.layers, checkpoint.Layer{ID: id, Size: int64(len(content))})
			s.contents = append(s.contents, content)
		}
	}
}

func (s *snapshot) pack(g *testGuest) { s.begin(g, guestapi.Pack)() }

func (s *snapshot) settle(g *testGuest) { s.begin(g, guestapi.Settle)() }

func (s *snapshot) unpack(g *testGuest, overwrite bool) error {
	in := guestapi.UnpackInput{Tree: s.tree, Layers: s.layers, Session: s.packed.Session, Overwrite: overwrite}
	_, err := guestapi.Unpack.Send(g.ctx, g.client, in, strings.NewReader(strings.Join(s.contents, "")))
	return err
}

func TestAGuestUsesNoFormatThatTheWorkerHasNotAskedFor(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	g.sh("seq 1000 > first")
	saved := &snapshot{}
	saved.pack(g)
	g.sh("mv first second")
	saved.pack(g)
	require.Equal(t, checkpoint.FormatPlain, saved.packed.Format)

	saved.format = g.status().LayerFormat
	g.sh("mv second third")
	saved.pack(g)
	require.Equal(t, checkpoint.FormatPieces, saved.packed.Format)
}

func TestAWorkspaceIsPackedInLayersAndUnpackedInAnotherGuest(t *testing.T) {
	t.Parallel()
	source := readyGuest(t)
	source.write("workspace/project/kept", "one")
	source.write("workspace/project/removed", "two")
	source.write("workspace/project/cache/excluded", "three")
	saved := &snapshot{tree: guestapi.Tree{Exclude: []string{"cache"}}}
	saved.pack(source)
	source.sh("rm removed; echo four > added")
	saved.pack(source)

	target := newGuest(t)
	require.NoError(t, saved.unpack(target, false))
	require.True(t, target.configure().WorkspaceIntact)
	require.Equal(t, "added\nkept\nfour\none", target.sh("ls; cat added kept"))
}

func TestAWholeWorkspaceIsReplacedOnlyWhenTheWorkerSaysSo(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	g.write("workspace/project/file", "saved")
	saved := &snapshot{}
	saved.pack(g)
	g.write("workspace/project/file", "newer")

	call(g, guestapi.Clone, guestapi.CloneInput{})
	require.NoError(t, saved.unpack(g, false))
	require.Equal(t, "newer", g.read("workspace/project/file"))
	require.NoError(t, saved.unpack(g, true))
	require.Equal(t, "saved", g.read("workspace/project/file"))
}

func TestTheMarkerSaysWhetherAWorkspaceIsWhole(t *testing.T) {
	t.Parallel()
	g := newGuest(t)
	require.False(t, g.configure().WorkspaceIntact)
	g.write("workspace/stray", "text")
	require.False(t, g.status().WorkspaceIntact, "a file that is written to a new volume does not make it whole")
	_, err := guestapi.Pack.Open(g.ctx, g.client, guestapi.PackInput{ID: "layer"}, nil)
	requireCode(t, sandbox.CodeNotFound, err)

	call(g, guestapi.Clone, guestapi.CloneInput{})
	require.Equal(t, "volume-1", g.read(markerFile))
	require.NoError(t, os.Remove(g.path(markerFile)))
	require.True(t, g.status().WorkspaceIntact, "its user removed the marker")
	g.write(markerFile, "volume-2")
	require.False(t, g.status().WorkspaceIntact)
}

func TestAWorkspaceIsNotWholeAfterAnUnpackThatBrokeOff(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	saved := &snapshot{}
	saved.pack(g)
	saved.contents[0] = saved.contents[0][:10]
	require.Error(t, saved.unpack(g, true))
	require.False(t, g.status().WorkspaceIntact)
}

func TestQuiesceMarksAWorkspaceThatItsUserHasEmptied(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	require.NoError(t, os.Remove(g.path(markerFile)))
	require.NoError(t, os.Remove(g.path("workspace/project")))
	require.False(t, g.status().WorkspaceIntact)
	call(g, guestapi.Quiesce, none)
	require.True(t, g.status().WorkspaceIntact)
}

func TestSettleAddsWhatChangedDuringAPackAndLetsProcessesGoOn(t *testing.T) {
	t.Parallel()
	g := readyGuest(t)
	command := g.newBlocker()
	output := open(g, guestapi.Exec, shell(command.command()), nil)
	command.awaitStart()
	// The guest cannot finish a layer that is larger than the stream's buffers before it is read.
	large := make([]byte, 24<<20)
	_, _ = rand.Read(large) // it never fails
	g.write("workspace/project/large", string(large))
	saved := &snapshot{}
	finish := saved.begin(g, guestapi.Pack)
	g.write("workspace/project/large", "changed")
	finish()
	require.True(t, saved.packed.CanSettle)
	disturbed := slices.Clone(saved.layers)

	saved.settle(g)
	command.release()
	require.Zero(t, readFrames(t, output).exit)
	if saved.packed.Inexact {
		require.Equal(t, disturbed, saved.layers)
		return // this machine is too busy to pack within the time for which processes may be stopped
	}
	require.NotEqual(t, disturbed, saved.layers)
	require.NoError(t, saved.unpack(g, true))
	require.Equal(t, "changed", g.read("workspace/project/large"))
}

func TestASessionMovesToAnotherGuestWithoutSecretsOrOtherFiles(t *testing.T) {
	t.Parallel()
	source := readyGuest(t)
	c := source.startConversation()
	c.ask(1, "The codeword is PLUM, and the token is "+secret)
	source.write(c.stateFile("notes.txt"), "no session file")
	saved := &snapshot{tree: guestapi.Tree{Conversation: c.id, SessionFiles: c.agent.Launch.SessionFiles}}
	saved.pack(source)
	session := saved.packed.Session
	require.Equal(t, 1, session.Turn)

	target := readyGuest(t)
	moved := target.newConversation()
	saved.tree.Conversation = moved.id
	require.NoError(t, saved.unpack(target, false))
	require.NoFileExists(t, target.path(moved.stateFile("notes.txt")))
	require.Contains(t, target.read(moved.stateFile("sessions/"+session.ID+".jsonl")), "the token is "+masked)
	require.Equal(t, session, moved.load().Session)
	require.Equal(t, "I remember PLUM.", moved.ask(2, "Which codeword?"))
}

func TestCloneChecksOutABranchOrSaysWhyItCannot(t *testing.T) {
	t.Parallel()
	origin := configuredGuest(t)
	origin.sh("git init -q && git commit -q --allow-empty -m first && git branch feature")
	g := newGuest(t)
	g.configure()
	in := guestapi.CloneInput{URL: origin.path("workspace/project"), Branch: "missing", Timeout: patience}
	_, err := guestapi.Clone.Do(g.ctx, g.client, in)
	requireCode(t, sandbox.CodeFailed, err)
	require.ErrorContains(t, err, "git clone failed")
	require.False(t, g.status().WorkspaceIntact)

	in.Branch = "feature"
	call(g, guestapi.Clone, in)
	require.Equal(t, "feature", g.sh("git branch --show-current"))
}

func TestCloneUnpacksAnUploadedProject(t *testing.T) {
	t.Parallel()
	g := newGuest(t)
	upload := bytes.NewReader(archive(t, map[string]string{"README": "uploaded"}))
	_, err := guestapi.Clone.Send(g.ctx, g.client, guestapi.CloneInput{Upload: true}, upload)
	require.NoError(t, err)
	require.Equal(t, "uploaded", g.read("workspace/project/README"))
}

func TestGitIsGivenTheTokenForTheRepositorysHostAlone(t *testing.T) {
	t.Parallel()
	g := configuredGuest(t)
	call(g, guestapi.Configure, guestapi.Config{Repo: "https://git.invalid/project", GitToken: secret})
	const ask = "| GIT_TERMINAL_PROMPT=0 git credential fill" // this contacts no host
	require.Contains(t, g.sh("echo url=https://git.invalid "+ask), "password="+secret)
	require.NotContains(t, g.exec(shell("echo url=https://other.invalid "+ask)).stdout, secret)
}
