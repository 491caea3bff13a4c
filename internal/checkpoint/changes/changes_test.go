package changes_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/checkpoint/changes"
)

func TestAPathComesBackFromJSONByteForByte(t *testing.T) {
	t.Parallel()
	for _, path := range []changes.Path{"a/b c+d", "odd\xff\n", "cut\xe2\x82", "100%", "%FF", "é\ufffd"} {
		sent := changes.Change{Path: path}
		text, err := json.Marshal(sent)
		require.NoError(t, err)
		var received changes.Change
		require.NoError(t, json.Unmarshal(text, &received))
		assert.Equal(t, sent, received)
	}
}

func TestNoPathOutsideTheProjectOrInAnySpellingOfDotGitIsWritable(t *testing.T) {
	t.Parallel()
	for _, path := range []changes.Path{
		"", "/a", "a/", "a//b", "./a", "../a", "a/../b", "a\x00b",
		".git", ".git/config", "sub/.git/config", ".GiT/config", ".git./config", ".git . /config", "GIT~1/config",
		".git::$INDEX_ALLOCATION/config", `.git\config`, ".g\u200cit/config", "\ufeff.git/config",
	} {
		assert.False(t, path.IsWritable(), "%q", path)
	}
	for _, path := range []changes.Path{".gitignore", ".github/ci.yml", "bare.git/config", "git", "..a", "odd\xff"} {
		assert.True(t, path.IsWritable(), "%q", path)
	}
}
