package localfiles_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/respawn/respawn/internal/client/localfiles"
	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
)

func TestTheIdentityIsThatOfTheRepositoryWhereverTheCommandRuns(t *testing.T) {
	home := testenv.NewFolder(t)
	home.Git("init", "work/app")
	home.Write(files{
		"work.config": "[user]\nemail = ada@work.example\n",
		"config": `[user]
			name = Ada
			email = ada@home.example
			[includeIf "gitdir:**/work/"]
			path = work.config
			[includeIf "hasconfig:remote.*.url:https://work.example/**"]
			path = work.config`,
	})
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(home.Dir, "config"))
	t.Chdir(home.Dir)
	for repo, email := range map[string]string{
		"":                                  "ada@home.example",
		"https://other.example/app.git":     "ada@home.example",
		"https://work.example/app.git":      "ada@work.example",
		filepath.Join(home.Dir, "work/app"): "ada@work.example",
	} {
		identity := localfiles.GitIdentity(t.Context(), sandbox.Spec{Repo: repo})
		assert.Equal(t, sandbox.Git{Name: "Ada", Email: email}, identity, repo)
	}
}
