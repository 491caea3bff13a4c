package testsuite_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/sandbox"
)

func TestALoadThatGoesWrongFallsBackToABootstrapAndSaysWhy(t *testing.T) {
	t.Parallel()
	shared := onProcesses(t)
	for fault, reason := range map[string]string{
		"not-found": "-32002",
		"internal":  "-32603",
		"exit":      "exited 3",
		"hang":      "load_timeout",
		"empty":     "no history",
		"damage":    "-32603",
	} {
		t.Run(fault, func(t *testing.T) {
			w := shared.in(t)
			w.create(fault, append(w.awkward(fault), "--load-timeout", "5s")...)
			w.prompt(fault, "The codeword is PELICAN.")
			w.destroy(fault)
			layer := w.objects(fault, "sessions/*")[0]
			stored, err := os.ReadFile(layer)
			require.NoError(t, err)

			resumed := w.operate("resume", fault).Conversations[0]
			require.Equal(t, sandbox.Bootstrap, resumed.Memory)
			require.Contains(t, resumed.MemoryReason, reason)
			w.ok("recycle", fault)
			require.Equal(t, []string{layer}, w.objects(fault, "sessions/*"))
			after, _ := os.ReadFile(layer)
			require.Equal(t, stored, after)

			require.Contains(t, w.requireRecall(fault, sandbox.Bootstrap, "PELICAN").MemoryReason, reason)
			require.Equal(t, askCodeword, w.turns(fault)[1].Prompt, "the bootstrap is not stored as the user's words")
			w.requireRecall(fault, sandbox.Native, "PELICAN")
		})
	}
}

func TestAMissingBlobMeansABootstrapAndAMissingBucketDoesNot(t *testing.T) {
	t.Parallel()
	h := withHooks(t, "")
	h.create("web")
	h.prompt("web", "The codeword is PELICAN.")
	h.destroy("web")
	bucket := filepath.Join(h.home, "bucket")
	h.on(func(p point) verdict {
		if p.Activity == "RestoreSession" && p.After {
			_ = os.Rename(bucket+".away", bucket)
			h.on(nil)
		} else if p.Activity == "RestoreSession" {
			_ = os.Rename(bucket, bucket+".away")
		}
		return goOn
	})
	h.requireRecall("web", sandbox.Native, "PELICAN")

	h.destroy("web")
	require.NoError(t, os.Remove(h.objects("web", "sessions/*")[0]))
	h.requireRecall("web", sandbox.Bootstrap, "PELICAN")
}

func TestALongReplayAndLargeMessagesWork(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	w.create("web", w.awkward("flood")...)
	w.prompt("web", "The codeword is PELICAN.")
	before := w.turns("web")
	w.ok("recycle", "web")
	require.Equal(t, sandbox.Native, w.operate("resume", "web").Conversations[0].Memory)
	require.Equal(t, before, w.turns("web"), "a replay adds nothing to the transcript")

	require.Len(t, w.ok("prompt", "web", "say 20000000").stdout, 20_000_000+len("Noted."))
	tooLarge := w.exits(1, "prompt", "web", fmt.Sprint("say ", sandbox.MaxACPMessageBytes))
	require.Contains(t, tooLarge.stderr, "over the limit of 64MiB")

	for size, code := range map[int]int{sandbox.MaxPromptBytes: 0, sandbox.MaxPromptBytes + 1: 2} {
		cmd := w.command("prompt", "web", "-")
		cmd.Stdin = strings.NewReader(strings.Repeat("<", size))
		r := w.begin(cmd)()
		require.Equal(t, code, r.code, r.stderr)
	}
}
