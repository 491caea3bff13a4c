package localfiles_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/client/localfiles"
	"github.com/respawn/respawn/internal/dev/testenv"
)

func TestIncludeBringsTheIgnoredFilesThatMatch(t *testing.T) {
	repo := testenv.NewFolder(t)
	repo.Git("init")
	repo.Write(project)
	always := []string{".gitignore", "main.go", "new/a.go"}
	for pattern, want := range map[string][]string{
		"nothing":                 nil,
		".git/config":             nil,
		".env":                    {".env"},
		"./.env":                  {".env"},
		"*.log":                   nil,
		"**/*.log":                {"new/a.log"},
		"new":                     {"new/a.log"},
		"node_modules/":           {"node_modules/a/b.js"},
		"node_modules/*/b.js":     {"node_modules/a/b.js"},
		"{node_modules/a/*,.env}": {".env", "node_modules/a/b.js"},
	} {
		found, err := localfiles.ProjectFiles(t.Context(), repo.Dir, []string{pattern})
		require.NoError(t, err)
		assert.ElementsMatch(t, append(want, always...), found, pattern)
	}
}
