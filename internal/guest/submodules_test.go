//go:build linux

package guest_test

import (
	"bytes"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/guestapi"
)

// makeRepositories makes app, which has lib, which has inner. The branch next of app has later commits of both.
const makeRepositories = `set -e
git config --global protocol.file.allow always
for name in inner lib app; do git init -q -b main $name; echo one > $name/file; done
save() { git -C $1 add --all; git -C $1 commit -qm work; }
save inner
git -C lib submodule -q add ../inner; save lib
git -C app submodule -q add ../lib 'the lib'; save app
echo two > inner/file; save inner
git -C lib/inner pull -q; save lib
git -C app switch -qc next; git -C 'app/the lib' pull -q; save app
git -C app switch -q main; git -C app submodule -q update --init --recursive
`

// serve serves the repositories in a guest's project folder to those who have the token.
func (g *testGuest) serve() (url string) {
	backend := &cgi.Handler{
		Path: filepath.Join(g.sh("git --exec-path"), "git-http-backend"),
		Env:  []string{"GIT_PROJECT_ROOT=" + g.path(project), "GIT_HTTP_EXPORT_ALL=1"},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, token, _ := r.BasicAuth(); token != secret {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	g.t.Cleanup(server.Close)
	return server.URL
}

func (g *testGuest) cloneURL(url, branch string) []string {
	call(g, guestapi.Configure, guestapi.Config{Repo: url, GitToken: secret})
	return call(g, guestapi.Clone, guestapi.CloneInput{URL: url, Branch: branch, Timeout: patience}).Notices
}

func TestCloneChecksOutTheSubmodulesThatItCanAndNamesTheOthers(t *testing.T) {
	t.Parallel()
	origin := configuredGuest(t)
	origin.sh(makeRepositories + `cd app; git switch -q next
		add() {
			git config -f .gitmodules submodule.$1.path $1; git config -f .gitmodules submodule.$1.url $2
			git update-index --add --cacheinfo 160000,$3,$1
		}
		add absent ../absent $(git rev-parse HEAD)
		add unpushed ../inner $(git rev-parse HEAD)
		add via-ssh git@127.0.0.1:inner $(git -C ../inner rev-parse HEAD)
		git add .gitmodules; git commit -qm more; git switch -q main`)
	url := origin.serve() + "/app"

	g := newGuest(t)
	require.Empty(t, g.cloneURL(url, ""))
	require.Equal(t, "one\n", g.read(project+"the lib/inner/file"))

	g = newGuest(t)
	g.write("home/.gitconfig", "[core]\nsshCommand = false\n")
	notices := g.cloneURL(url, "next")
	require.Len(t, notices, 2)
	require.Regexp(t, `submodule "absent" .*not found`, notices[0])
	require.Contains(t, notices[1], `submodule "unpushed"`)
	require.Equal(t, "two\ntwo", g.sh("cat 'the lib/inner/file' via-ssh/file; git status --porcelain"))
}

func TestSwitchingAnUploadMovesTheSubmodulesWhoseCommitsAreAtHand(t *testing.T) {
	t.Parallel()
	origin := configuredGuest(t)
	origin.sh(makeRepositories)
	upload := func() (*testGuest, []string) {
		tar, err := exec.CommandContext(t.Context(), "tar", "-cC", origin.path(project, "app"), ".").Output()
		require.NoError(t, err)
		g := newGuest(t)
		g.configure()
		in := guestapi.CloneInput{Upload: true, Branch: "next", Timeout: patience}
		cloned, err := guestapi.Clone.Send(g.ctx, g.client, in, bytes.NewReader(tar))
		require.NoError(t, err)
		return g, cloned.Notices
	}
	g, notices := upload()
	require.Empty(t, notices)
	require.Equal(t, "two", g.sh("cat 'the lib/inner/file'; git status --porcelain"))

	origin.sh(`cd app && git switch -q next && git update-index --cacheinfo "160000,$(git rev-parse HEAD),the lib" &&
		git commit -qm unknown && git switch -q main`)
	g, notices = upload()
	require.Len(t, notices, 1)
	require.Contains(t, notices[0], `submodule "the lib"`)
	require.Equal(t, "next\none", g.sh("git branch --show-current; cat 'the lib/inner/file'"))
}

func TestCloneFetchesLFSFilesOrSaysThatTheyArePointers(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "git-lfs")
	origin := configuredGuest(t)
	origin.sh(`git init -q && git lfs install --local && git lfs track '*.bin' && echo large > a.bin && git add . && ` +
		commit)
	url := "file://" + origin.path(project)

	g := newGuest(t)
	require.Empty(t, g.cloneURL(url, ""))
	require.Equal(t, "large", g.sh("cat a.bin; git status --porcelain"))

	g = newGuest(t)
	origin.sh("mkdir ~/bin && ln -s $(command -v git) ~/bin")
	call(g, guestapi.Configure, guestapi.Config{Env: map[string]string{"PATH": origin.path("home/bin")}})
	notices := call(g, guestapi.Clone, guestapi.CloneInput{URL: url, Timeout: patience}).Notices
	require.Len(t, notices, 1)
	require.Contains(t, notices[0], "are pointers, since the image has no git-lfs")
}
