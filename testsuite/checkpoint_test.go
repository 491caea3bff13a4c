package testsuite_test

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (w *world) checkpoints(name string) []sandbox.Checkpoint {
	w.Helper()
	return asJSON[[]sandbox.Checkpoint](w, "checkpoints", name)
}

func TestUncommittedWorkSurvivesRepeatedHardRecycles(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	w.create("web", "--image", w.engine.Image(t, testenv.User), "--checkpoint-exclude", "**/.cache/**",
		"--repo", w.repository("app", map[string]string{"a.txt": "a\n", "b.txt": "b\n", ".gitignore": "build/\n.cache/\n"}))
	const fingerprint = "GIT_OPTIONAL_LOCKS=0 git status --porcelain --ignored | grep -v cache\n" +
		`find /workspace/* -name .cache -prune -o -printf '%p %y %m %u %T@ %l\n' | sort; ` +
		`find . -type f -links +1; ` +
		`find . -name .cache -prune -o -type f -exec sha256sum {} + | sort`
	for round, edits := range []string{
		"echo more >> a.txt; git add a.txt; echo again >> a.txt; rm b.txt; mkdir -p build empty; echo out > build/out",
		"ln -s a.txt link; ln a.txt hard; echo x > 'odd\tname é'; chmod 400 build/out; echo beside > ../outside",
		"git stash -q; git commit -qm Empty --allow-empty; git stash pop -q; mv build built",
	} {
		w.sh("web", "mkdir -p .cache; echo x > .cache/big")
		require.Equal(t, "Noted.", w.prompt("web", "!"+edits).Reply)
		before := w.sh("web", fingerprint)
		w.destroy("web")
		require.Equal(t, before, w.sh("web", fingerprint), "round %d", round)
		require.Empty(t, w.sh("web", "ls .cache/big 2>/dev/null; true"))
	}
}

func TestMovesEditsAndHolesStoreLittleAndComeBack(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web", "--repo", w.repository("app", map[string]string{"a.txt": "a\n", ".gitignore": "*.bin\n"}))
	w.sh("web", "head -c 8000000 /dev/urandom > edited.bin; head -c 3000000 /dev/urandom > old.bin; seq 100 > old.txt")
	w.ok("checkpoint", "web")
	w.sh("web", "mv old.bin moved.bin; mv old.txt moved.txt; truncate -s 30000000 sparse.bin; "+
		"printf edit | dd of=edited.bin bs=1 seek=4000000 conv=notrunc")
	w.ok("checkpoint", "web")
	all := w.checkpoints("web")
	require.Less(t, all[len(all)-1].Bytes, int64(1_500_000))
	require.Contains(t, w.ok("diff", "web", "--total").stdout, "+99\n+100\n")

	const fingerprint = "cksum *.bin *.txt"
	before := w.sh("web", fingerprint)
	edited := w.sh("web", "sha256sum edited.bin")
	w.ok("recycle", "web")
	destination := filepath.Join(t.TempDir(), "copy.bin")
	w.ok("cp", "web:edited.bin", destination)
	copied, err := os.ReadFile(destination)
	require.NoError(t, err)
	require.Contains(t, edited, fmt.Sprintf("%x", sha256.Sum256(copied)))

	w.ok("resume", "web")
	require.Equal(t, before, w.sh("web", fingerprint))
	require.Equal(t, "0", w.sh("web", "du -k sparse.bin | cut -f1"))
}

var growthTurns = flag.Int("growth-turns", 60, "the turns in each half of the test of the bucket's growth")

func TestTheBucketGrowsWithTheChangeAndTheConversation(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web")
	w.prompt("web", "!head -c 5000000 /dev/urandom > big; for i in $(seq 2000); do echo $i > file$i; done")
	c, sizes := w.client(), []int{w.bucketSize()}
	for range 2 {
		for range *growthTurns {
			_, err := c.Prompt(t.Context(), sandbox.Ref{Sandbox: "web"}, "The codeword is PELICAN. "+rand.Text()+rand.Text())
			require.NoError(t, err)
		}
		sizes = append(sizes, w.bucketSize())
	}
	first, second := sizes[1]-sizes[0], sizes[2]-sizes[1]
	t.Logf("%d turns added %d bytes, and as many again %d", *growthTurns, first, second)
	require.Less(t, second / *growthTurns, 20_000)
	require.Less(t, second, first*3/2)

	// All but the newest blob's layers can go, and it still restores.
	var conversation struct {
		Session struct{ Layers []struct{ ID string } }
	}
	record, err := os.ReadFile(w.objects("web", "conversations/*/*")[0])
	require.NoError(t, errors.Join(err, json.Unmarshal(record, &conversation)))
	require.LessOrEqual(t, len(conversation.Session.Layers), 16)
	w.destroy("web")
	for _, layer := range w.objects("web", "sessions/*") {
		if !strings.Contains(string(record), filepath.Base(layer)) {
			require.NoError(t, os.Remove(layer))
		}
	}
	w.requireRecall("web", sandbox.Native, "PELICAN")
}

func (w *world) peakMemory() (megabytes int) {
	w.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", w.dev.cmd.Process.Pid))
	require.NoError(w, err)
	kilobytes, err := strconv.Atoi(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindStringSubmatch(string(status))[1])
	require.NoError(w, err)
	return kilobytes / 1000
}

// It runs alone, since it keeps the disk busy.
func TestAFourGigabyteWorkspaceIsStreamed(t *testing.T) {
	w := onProcesses(t)
	w.create("web")
	before := w.peakMemory()
	w.sh("web", "head -c 100000000 /dev/urandom > seed; for i in $(seq 39); do cp seed copy$i; done")
	require.Greater(t, w.operate("checkpoint", "web").Checkpoint.Bytes, int64(4e9))
	w.destroy("web")
	require.Equal(t, "4000000000", w.sh("web", "cmp seed copy39 && cat * | wc -c"))
	t.Logf("the worker's peak memory grew by %d MB", w.peakMemory()-before)
	require.Less(t, w.peakMemory()-before, 200)
}

func TestNothingIsDestroyedWithoutItsCheckpoint(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	box := w.create("web", w.script(counting))
	prompt := fmt.Sprintf("The codeword is PELICAN.\n!truncate -s %d huge; echo the reply", sandbox.MaxWorkspaceBytes+1)
	r := w.exits(1, "prompt", "web", "--json", prompt)
	require.Equal(t, "the reply", parse[starter.Reply](w, r).Reply)
	require.Contains(t, r.stderr, "over the limit of 20GiB")
	require.Equal(t, "the reply", w.turns("web")[0].Reply)

	for _, command := range [][]string{{"recycle", "web"}, {"reset", "web", "--yes"}, {"archive", "web", "--yes"}} {
		require.Contains(t, w.fails(1, command...).Message, "--force")
	}
	require.Equal(t, 1, w.setupRuns("web"), "the processes were left alone")
	w.ok("restart", "web")

	w.ok("set", "web", "--idle-recycle", "1s")
	testenv.Eventually(t, "the idle policy says why it cannot act", func() bool {
		return strings.Contains(w.ok("status", "web").stdout, "recycle was due and failed")
	})
	require.Equal(t, box.ContainerID, w.status("web").ContainerID)
	w.ok("set", "web", "--idle-recycle", "never")
	require.Equal(t, sandbox.Recycled, w.operate("recycle", "web", "--force").State)
	w.requireRecall("web", sandbox.Native, "PELICAN")
}

func TestARecycleLeavesTheSandboxAloneWhileTheBucketTakesNoLayer(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	box := w.create("web", w.script(counting))
	w.sh("web", "echo draft > notes")
	layers := filepath.Join(w.home, "bucket/sandboxes", box.ID, "workspace")
	require.NoError(t, os.Rename(layers, layers+".aside"))
	obstacle := w.write("bucket/sandboxes/"+box.ID+"/workspace", "a file, where the layers' folder belongs")
	require.Contains(t, w.fails(1, "recycle", "web").Message, "no checkpoint could be taken: the bucket cannot be written")
	require.Equal(t, box.ContainerID, w.status("web").ContainerID)
	require.Equal(t, 1, w.setupRuns("web"), "the processes were left alone")

	require.NoError(t, os.Remove(obstacle))
	require.NoError(t, os.Rename(layers+".aside", layers))
	w.ok("recycle", "web")
	require.Equal(t, "draft", w.sh("web", "cat notes"))
}

func TestADamagedCheckpointGivesWayToTheNewestWholeOne(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web")
	w.prompt("web", "!echo one > notes")
	earlier := w.objects("web", "workspace/*")
	damaged := w.prompt("web", "!echo second > notes").Checkpoint
	w.destroy("web")
	for _, layer := range w.objects("web", "workspace/*") {
		if content, err := os.ReadFile(layer); !slices.Contains(earlier, layer) {
			content[len(content)/2] ^= 1
			require.NoError(t, errors.Join(err, os.WriteFile(layer, content, 0o600)))
		}
	}
	require.Contains(t, w.ok("resume", "web").stderr, "damaged")
	require.Equal(t, "one", w.sh("web", "cat notes"))
	require.Contains(t, w.fails(1, "restore", "web", "--yes", "--checkpoint", damaged).Message, "damaged")
	w.fails(3, "restore", "web", "--yes", "--checkpoint", "absent")
}

func TestRestoreCanBeUndoneAndDiffShowsATurn(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web")
	first := w.prompt("web", "!echo one > notes").Checkpoint
	w.sh("web", "echo by hand > other")
	w.prompt("web", "!echo two > notes")
	const wantDiff = "diff --git a/notes b/notes\n--- a/notes\n+++ b/notes\n@@ -1 +1 @@\n-one\n+two"
	require.Equal(t, wantDiff, w.ok("diff", "web").stdout)
	require.Contains(t, w.ok("diff", "web", "--turn", "1").stdout, "new file")

	undo := w.operate("restore", "web", "--yes", "--checkpoint", first).Checkpoint.ID
	w.destroy("web")
	require.Equal(t, "notes\none", w.sh("web", "ls; cat notes"))
	w.ok("recycle", "web")
	w.ok("restore", "web", "--yes", "--checkpoint", undo)
	require.Equal(t, "two\nby hand", w.sh("web", "cat notes other"))
}

func TestDiffOnlyCountsWhatGitIgnores(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	repo := w.repository("app", map[string]string{".gitignore": "node_modules/\n", "index.js": "one\n"})
	w.create("web", "--repo", repo)
	w.prompt("web", "!echo two > index.js; mkdir node_modules; touch node_modules/left node_modules/right")

	patch := w.ok("diff", "web").stdout
	require.NotContains(t, patch, "node_modules")
	require.Contains(t, patch, "git ignores: 2.")
	w.git(repo, "apply", w.write("turn.patch", patch+"\n"))
	require.Equal(t, "two", w.file("app", "index.js"))
	require.Contains(t, w.ok("diff", "web", "--all").stdout, "b/node_modules/left")
}

func TestPeriodicCheckpointsFollowChangesAndTheSweepKeepsWhatIsNeeded(t *testing.T) {
	t.Parallel()
	w := onDocker(t, "--checkpoint-every", "1s", "--sweep-every", "2s", "--keep-turns", "2")
	box := w.create("web")
	for n := range 4 {
		w.prompt("web", fmt.Sprintf("The codeword is PELICAN.\n!echo %d > notes", n))
	}
	turn := w.liveTurn("web", "a")
	testenv.Eventually(t, "a live turn's work is checkpointed", func() bool {
		all := w.checkpoints("web")
		return all[len(all)-1].Cause == sandbox.CausePeriodic
	})

	label := []string{"volume", "create", "--label", "respawn.sandbox=" + box.ID, "--label"}
	orphan := w.engine.Run(t, append(label, "respawn.installation="+w.installation(), "respawn-orphan-"+box.ID)...)
	foreign := w.engine.Run(t, append(label, "respawn.installation=another", "respawn-foreign-"+box.ID)...)
	defer w.engine.Run(t, "volume", "rm", foreign)
	stray := w.write("bucket/sandboxes/gone/workspace/layer", "x")
	testenv.Eventually(t, "the orphans are swept", func() bool {
		_, volumeErr := w.engine.Try("volume", "inspect", orphan)
		_, objectErr := os.Stat(stray)
		return volumeErr != nil && objectErr != nil
	})
	w.sh("web", "touch a.go")
	require.Zero(t, turn().code, turn().stderr)
	testenv.Eventually(t, "two turns' checkpoints are left", func() bool {
		hasOtherCause := func(c sandbox.Checkpoint) bool { return c.Cause != sandbox.CauseTurn }
		return len(slices.DeleteFunc(w.checkpoints("web"), hasOtherCause)) == 2
	})
	w.destroy("web")
	w.requireRecall("web", sandbox.Native, "PELICAN")
	require.Equal(t, "3", w.sh("web", "cat notes"))
	w.ok("fork", "web", "web/early", "--at", "1")
	w.requireRecall("web/early", sandbox.Native, "PELICAN")

	w.ok("rm", "web", "--yes")
	// A sweep that ran during the removal has noted what was left then, and the next one drops its note.
	testenv.Eventually(t, "the sweep has no note", func() bool { return w.file("bucket", "orphans", "sandboxes") == "" })
	w.walk("bucket", func(path string, _ []byte) { assert.Regexp(t, `/installation.json$|/hosts/`, path) })
}
