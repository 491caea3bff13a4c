package gitindex_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/server/project/gitindex"
)

// The tests of package project compare what each format of index tracks with git's answer.
func TestNoDamageToAnIndexCausesAPanic(t *testing.T) {
	f := testenv.NewFolder(t)
	f.Git("init")
	f.Commit(map[string]string{"a/one": "", "a/two": "", "b": ""})
	f.Git("update-index", "--index-version=4", "--split-index")
	f.Git("-c", "splitIndex.maxPercentChange=100", "rm", "--cached", "b")
	gitFile := func(name string) []byte {
		content, _ := os.ReadFile(filepath.Join(f.Dir, ".git", name)) // A damaged index may name a file that is absent.
		return content
	}
	read := func(index []byte) (gitindex.Index, error) {
		reader := gitindex.Reader{Allowance: 1 << 20}
		return reader.Read(func(name string) []byte {
			if name == "index" {
				return index
			}
			return gitFile(name)
		}, 20)
	}

	whole := gitFile("index")
	index, err := read(whole)
	require.NoError(t, err)
	_, found := index.Find("a/two")
	require.True(t, found)
	for i := range whole {
		_, _ = read(whole[:i])
		for _, value := range []byte{0, 1, 0x7f, 0xff} {
			damaged := slices.Clone(whole)
			damaged[i] = value
			_, _ = read(damaged)
		}
	}
}
