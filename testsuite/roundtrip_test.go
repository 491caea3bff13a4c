package testsuite_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
)

var roundTrips = flag.Int("round-trips", len(layouts), "how many repositories go round create, sync, apply and pull")

// layouts are scripts that turn the repository in the folder source into the one that they end in.
var layouts = []string{
	"cd source",
	"cd source; git worktree add -q -b topic ../linked; cd ../linked",
	"git clone -q --separate-git-dir=store source app; cd app",
	"git clone -q --depth=1 file://$PWD/source app; cd app",
	"git clone -q --shared source app; cd app; git switch -q --detach",
	"git -C source config uploadpack.allowFilter true; git clone -q --filter=blob:none --sparse file://$PWD/source app" +
		"; cd app; git sparse-checkout set src",
	"git clone -q source app; cd app; git submodule -q add ../source lib; save",
	"repo outer $FORMAT; git submodule -q add ../source app; cd app",
}

// gitSettings are scripts that change a repository, of which each round trip takes some.
var gitSettings = []string{
	"git config core.autocrlf true; rm a b; git checkout -q a b",
	"echo 'src/** text eol=crlf' >> .gitattributes; save; rm src/c; git checkout -q src/c",
	"git lfs install --local >/dev/null; git lfs track '*.bin' >/dev/null; seq 900 > src/big.bin; save",
	"git update-index --index-version 4",
	"git config core.splitIndex true; git update-index --split-index",
	"git config core.untrackedCache true; git config diff.noprefix true; git config status.showUntrackedFiles no",
	"git gc -q; git tag -am Release v1",
	"echo '*.log' > .gitignore; save; echo x > src/own.log",
	"line a 2 dirty; echo x > src/untracked; line b 2 staged; git add b",
}

func TestAnyRepositoryGoesRoundAndOnlyWhatWasTouchedChanges(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "git-lfs")
	w := onProcesses(t).withGitUser()
	for seed := range *roundTrips {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			format := []string{"sha1", "sha1", "sha256"}[random.IntN(3)]
			script := "FORMAT=--object-format=" + format +
				"\n(repo source $FORMAT; mkdir src docs; seq 12 > src/c; seq 12 > docs/d; save)\n" + layouts[seed%len(layouts)]
			for _, setting := range gitSettings {
				if random.IntN(3) == 0 {
					script += "\n" + setting
				}
			}
			t.Log(script)
			trip := roundTrip{project: w.newProject(t, fmt.Sprint("trip", seed), script), random: random}
			trip.run()
		})
	}
}

// roundTrip edits both sides so that they never conflict, and knows what each has touched.
type roundTrip struct {
	*project
	random      *rand.Rand
	user, agent side
	// shared are the files that both sides edit, each in lines of its own.
	shared []string
	edits  int
}

type side struct {
	name string
	line int
	// own has the files that the side has made and not deleted.
	own []string
	// touched has all that it has ever changed, and unsent what the other side has yet to get.
	touched, unsent map[string]bool
}

func (r *roundTrip) run() {
	r.user = side{name: "user", line: 4, touched: map[string]bool{}, unsent: map[string]bool{}}
	r.agent = side{name: "agent", line: 10, touched: map[string]bool{}, unsent: map[string]bool{}}
	r.shared = strings.Fields(r.local("for f in a b src/c lib/a; do [ ! -f $f ] || echo $f; done"))
	r.upload()
	require.Equal(r, r.local("git status --porcelain -uall"), r.remote("git status --porcelain -uall"))

	steps := []func(){
		r.userEdits, r.userEdits, r.userCommits, r.agentTurn, r.agentTurn, r.syncIn, r.applyOut, r.pullOut,
	}
	for _, i := range slices.Concat(r.random.Perm(len(steps)), r.random.Perm(len(steps))[:4]) {
		steps[i]()
	}
	if r.random.IntN(3) == 0 {
		r.respawn(0, "recycle")
	}
	r.syncIn()
	r.applyOut()
	const contents = `{ git ls-files -co --exclude-standard; ls lib/a 2>/dev/null || true; } | LC_ALL=C sort -u |
		while read -r f; do [ ! -f "$f" ] || echo "$f $(test -x "$f" && echo x) $(tr -d '\r' < "$f" | sha256sum)"; done`
	require.Equal(r, r.local(contents), r.remote(contents))

	r.userCommits()
	r.syncIn()
	const snapshot = "git add -A; git write-tree"
	require.Equal(r, r.local(snapshot), r.remote(snapshot))
	r.applyOut()
	r.respawn(0, "rm", "--yes")
}

// edit returns a script that makes one change for a side, and the file that it changes.
func (r *roundTrip) edit(s *side) (script, file string) {
	r.edits++
	stamp := fmt.Sprint(s.name, r.edits)
	switch kind := r.random.IntN(6); {
	case kind == 0:
		file = "src/" + stamp + ".bin"
		script = fmt.Sprintf(`printf '\0%s' > %s`, stamp, file)
		s.own = append(s.own, file)
	case kind == 1:
		file = "src/new/" + stamp
		script = fmt.Sprintf("mkdir -p src/new; seq 3 > %s; chmod +x %[1]s", file)
		s.own = append(s.own, file)
	case kind == 2 && len(s.own) > 0:
		file, s.own = s.own[0], s.own[1:]
		script = "rm " + file
	default:
		file = r.shared[r.random.IntN(len(r.shared))]
		script = fmt.Sprintf("line %s %d %s", file, s.line, stamp)
	}
	s.touched[file], s.unsent[file] = true, true
	return script, file
}

func (r *roundTrip) userEdits() {
	for range 2 {
		script, _ := r.edit(&r.user)
		r.Log("user: ", script)
		r.local(script)
	}
}

func (r *roundTrip) userCommits() {
	r.Log("user commits")
	r.local("[ ! -d lib ] || (cd lib; save Mine); save Mine")
}

func (r *roundTrip) agentTurn() {
	first, _ := r.edit(&r.agent)
	second, file := r.edit(&r.agent)
	script := first + "; " + second
	if r.random.IntN(2) == 0 && !strings.HasPrefix(file, "lib/") && !strings.HasPrefix(second, "rm") {
		script += fmt.Sprintf("; git add %s; git commit -qm Theirs %[1]s", file)
	}
	r.Log("agent: ", script)
	line := strings.ReplaceAll(prelude, "\n", "; ") + script + "; echo done"
	require.Regexp(r, "done$", r.prompt(r.name, "!"+line).Reply)
}

func (r *roundTrip) syncIn() {
	r.Log("sync")
	r.requireOnly(r.user.unsent, r.sync())
	clear(r.user.unsent)
}

func (r *roundTrip) applyOut() {
	r.Log("apply")
	r.requireOnly(r.agent.unsent, r.apply())
	clear(r.agent.unsent)
}

// pullOut compares the branch with the user's last commit that the sandbox has.
func (r *roundTrip) pullOut() {
	r.Log("pull")
	r.respawn(0, "pull")
	branch := "respawn/" + r.name
	differing := r.local("git diff --name-status --no-renames $(git merge-base HEAD " + branch + ") " + branch + " --")
	r.requireOnly(r.agent.touched, strings.FieldsFunc(differing, func(c rune) bool { return c == '\n' }))
}

// requireOnly takes lines that end in a file's name.
func (r *roundTrip) requireOnly(touched map[string]bool, reported []string) {
	r.Helper()
	for _, line := range reported {
		require.Contains(r, slices.Sorted(maps.Keys(touched)), strings.Fields(line)[1], "reported: %q", reported)
	}
}
