package testsuite_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/starter"
)

// project is a folder on the user's machine, and the sandbox that is made from it.
type project struct {
	*world
	name string
	// top is a folder of the test's own, and dir the one within it that commands run in.
	top, dir string
}

// withGitUser gives the world's user an identity, and lets submodules come from local paths.
func (w *world) withGitUser() *world {
	w.write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"+
		"[protocol \"file\"]\nallow = always\n[advice]\ndetachedHead = false\naddEmbeddedRepo = false\n")
	return w
}

// newProject runs a script in an empty folder. Commands then run in the folder that the script ends in.
func (w *world) newProject(t *testing.T, name, script string) *project {
	t.Helper()
	top := filepath.Dir(w.write(filepath.Join("projects", name, "script"), script))
	p := &project{world: w.in(t), name: name, top: top, dir: top}
	lines := strings.Split(p.local(script+"\npwd -P"), "\n")
	p.dir = lines[len(lines)-1]
	return p
}

// prelude has the functions that the scripts of both sides use.
const prelude = `set -e
repo() { git init -q "$@"; cd "$1"; seq 12 > a; seq 12 > b; save; }
save() { git add -A; git commit -q --allow-empty -m "${1:-Start}"; }
line() { sed -i "$2s/^[^\r]*/$3/" "$1"; }
`

// local runs a script on the user's machine, and returns its output.
func (p *project) local(script string) string {
	p.Helper()
	cmd := exec.CommandContext(p.Context(), "sh", "-c", prelude+script)
	cmd.Env, cmd.Dir = p.env, p.dir
	r := p.begin(cmd)()
	require.Zero(p, r.code, "%s\n%s", script, r.stderr)
	return r.stdout
}

// remote runs a script in the sandbox, and returns its output.
func (p *project) remote(script string) string {
	p.Helper()
	return p.sh(p.name, prelude+script)
}

// at returns the project with another folder to run commands in.
func (p *project) at(folder string) *project {
	other := *p
	other.dir = filepath.Join(p.top, folder)
	return &other
}

// as returns the project with another sandbox.
func (p *project) as(name string) *project {
	other := *p
	other.name = name
	return &other
}

// respawn runs a command on the sandbox, in the project's folder, which must end with a code.
func (p *project) respawn(code int, command string, flags ...string) result {
	p.Helper()
	cmd := p.command(append([]string{command, p.name}, flags...)...)
	cmd.Dir = p.dir
	r := p.begin(cmd)()
	require.Equal(p, code, r.code, "respawn %s %s\n%s\n%s", command, flags, r.stdout, r.stderr)
	return r
}

// upload creates the sandbox from the project's folder, and returns what the user is told.
func (p *project) upload(flags ...string) string {
	p.Helper()
	return p.respawn(0, "create", append([]string{"--agent=scripted", "--image", p.image, "--repo=."}, flags...)...).stderr
}

// apply and sync return the files that they report, as in "modified a".
func (p *project) apply(flags ...string) []string {
	p.Helper()
	return describeFiles(parse[starter.Applied](p.world, p.respawn(0, "apply", append(flags, "--json")...)).Files)
}

func (p *project) sync(flags ...string) []string {
	p.Helper()
	return describeFiles(parse[starter.Synced](p.world, p.respawn(0, "sync", append(flags, "--json")...)).Files)
}

func describeFiles(files []starter.FileChange) []string {
	described := []string{}
	for _, file := range files {
		described = append(described, fmt.Sprint(file.Change, " ", file.Path))
	}
	return described
}

// pull returns the files in which the pulled branch differs from the user's HEAD, and what the user is told.
func (p *project) pull() (files, told string) {
	p.Helper()
	told = p.respawn(0, "pull", "--force").stderr
	return p.local("git diff --name-only --no-renames HEAD respawn/" + p.name + " --"), told
}
