package checkpoint_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/dev/testenv"
)

func TestGitAppliesADiff(t *testing.T) {
	git := testenv.Program(t, "git")
	oddNames := []string{"a b", "ends ", "tab\there", `quote"`, "é", "new\nline", "x 2020-01-01 00:00:00"}
	for name, change := range map[string]func(*history){
		"a line changes":          func(h *history) { h.write("p/file", "one\n2\nthree\n") },
		"the last newline goes":   func(h *history) { h.write("p/file", "one\ntwo\nthree") },
		"lines end in CRLF":       func(h *history) { h.write("p/file", "one\r\ntwo\r\n") },
		"text is not UTF-8":       func(h *history) { h.write("p/file", "one\ncaf\xe9\nthree\n") },
		"a file is emptied":       func(h *history) { h.write("p/file", "") },
		"files come":              func(h *history) { h.write("p/new/deep", "new\n"); h.write("p/nothing", "") },
		"files go":                func(h *history) { h.remove("p/file"); h.remove("p/empty") },
		"a mode changes":          func(h *history) { _ = os.Chmod(h.path("p/file"), 0o755) },
		"a link changes":          func(h *history) { h.symlink("p/link", "empty") },
		"a file becomes a link":   func(h *history) { h.symlink("p/file", "empty") },
		"a link becomes a file":   func(h *history) { h.remove("p/link"); h.write("p/link", "text\n") },
		"a file becomes a folder": func(h *history) { h.remove("p/file"); h.write("p/file/inner", "text\n") },
		"far lines change": func(h *history) {
			h.write("p/long", "first\n"+strings.Replace(longText, "j\n", "", 1)+"last\n")
		},
		"names are odd": func(h *history) {
			for _, name := range oddNames {
				h.write("p/"+name, "text\n")
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			h := newHistory(t, dir)
			h.write("p/file", "one\ntwo\nthree\n")
			h.write("p/long", longText)
			h.write("p/empty", "")
			h.symlink("p/link", "file")
			before := h.take()
			change(h)
			want, mode := contents(t, h.Dir), look(t, h.Dir)["p/file"].Mode
			var diff strings.Builder
			require.NoError(t, checkpoint.Diff(&diff, h.open, before, h.take(), "p", showAll))

			h.restore(before)
			patch := filepath.Join(dir, "patch")
			require.NoError(t, os.WriteFile(patch, []byte(diff.String()), 0o600))
			env := []string{"GIT_CEILING_DIRECTORIES=" + dir}
			_, err := testenv.Output(t.Context(), env, git, "-C", h.path("p"), "apply", patch)
			require.NoError(t, err, diff.String())
			require.Equal(t, want, contents(t, h.Dir))
			require.Equal(t, mode&0o100, look(t, h.Dir)["p/file"].Mode&0o100)
		})
	}
}

func showAll(string) bool { return true }

var longText = strings.Join(strings.Split("abcdefghijklmnopqrstuvwxyz", ""), "\n") + "\n"

func TestADiffOnlyNamesBinaryFilesAndPassesOverGitAndOtherFolders(t *testing.T) {
	h := newHistory(t, t.TempDir())
	h.write("p/image", "\x00one")
	before := h.take()
	h.write("p/image", "\x00two")
	h.write("p/.git/HEAD", "ref\n")
	h.write("p2/file", "elsewhere\n")
	var diff strings.Builder
	require.NoError(t, checkpoint.Diff(&diff, h.open, before, h.take(), "p", showAll))
	require.Equal(t, "diff --git a/image b/image\nBinary files a/image and b/image differ\n", diff.String())
}
