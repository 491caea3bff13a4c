package testsuite_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// stamping is an install.sh that leaves a mark of its run in the workspace, in the system and in its exports.
const stamping = `set -e
stamp=$(cat /proc/sys/kernel/random/uuid)
echo "installing $(cat package-lock.json)"
mkdir -p node_modules/lib/deep
echo "$stamp" | tee node_modules/stamp "$HOME/stamp" > /dev/null
cp package-lock.json node_modules/lib/deep/index.js
export STAMP=$stamp TOOLS=$PWD/node_modules
`

// installing returns a repository with an install.sh.
func (w *world) installing(name, script string) string {
	w.Helper()
	return w.repository(name, map[string]string{
		".respawn/install.sh": script,
		".gitignore":          "node_modules\n",
		"package-lock.json":   "one\n",
		"src/main.js":         "main\n",
	})
}

// stamp returns the mark of the run of [stamping] that a sandbox has, which must be the same in all three places.
func (w *world) stamp(name string) string {
	w.Helper()
	stamps := strings.Fields(w.sh(name, `cat "$TOOLS/stamp" "$HOME/stamp"; echo "$STAMP"`))
	require.Equal(w, []string{stamps[0], stamps[0], stamps[0]}, stamps, name)
	return stamps[0]
}

// requireInstall runs an operation, checks how it came by its install, and returns the sandbox's stamp.
func (w *world) requireInstall(want sandbox.InstallOutcome, args ...string) string {
	w.Helper()
	outcome := w.operate(args...)
	require.Equal(w, want, outcome.Install, args)
	return w.stamp(outcome.Name)
}

// installObjects lists the files of the cached installs whose names match a pattern.
func (w *world) installObjects(pattern string) []string {
	w.Helper()
	found, err := filepath.Glob(filepath.Join(w.home, "bucket", "installs", "*", "*", pattern))
	require.NoError(w, err)
	return found
}

// everyWayToInstall runs a test on each way in which a sandbox can get its install.
func everyWayToInstall(t *testing.T, test func(*world)) {
	t.Helper()
	ways := map[string]func(*testing.T) *world{
		"with overlays":    func(t *testing.T) *world { t.Helper(); return asImageUser(onDocker(t)) },
		"without overlays": func(t *testing.T) *world { t.Helper(); return onDocker(t, "--no-overlays") },
		"on processes":     func(t *testing.T) *world { t.Helper(); return onProcesses(t) },
	}
	for name, newWorld := range ways {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newWorld(t))
		})
	}
}

func asImageUser(w *world) *world {
	w.image = w.engine.Image(w, testenv.User)
	return w
}

func TestAnInstallRunsOnceAndEverySandboxHasItsOwnView(t *testing.T) {
	t.Parallel()
	everyWayToInstall(t, func(w *world) {
		repo := w.installing("app", stamping+"ls -A . > node_modules/seen\n")
		first := w.requireInstall(sandbox.InstallRan, w.creating("web", "--repo", repo)...)
		require.Contains(w, w.setupLog("web"), "installing one")
		require.Equal(w, ".respawn\nnode_modules\npackage-lock.json", w.sh("web", "cat node_modules/seen"))
		require.Empty(w, w.sh("web", "git status --porcelain"))
		require.Equal(w, first, w.requireInstall(sandbox.InstallCached, w.creating("other", "--repo", repo)...))

		const change = "echo patched >> node_modules/seen; mv node_modules/lib node_modules/moved; echo new > src/new.js"
		const look = "find node_modules src -type f | sort; tail -1 node_modules/seen"
		pristine := w.sh("web", look)
		w.prompt("web", "!"+change)
		changed := w.sh("web", look)
		require.Equal(w, pristine, w.sh("other", look))
		require.Equal(w, "src/new.js", strings.Fields(w.ok("diff", "web", "--stat").stdout)[0])

		require.Equal(w, first, w.requireInstall(sandbox.InstallCached, "restart", "web"))
		w.ok("stop", "web")
		w.ok("recycle", "web")
		w.ok("cp", "web:node_modules/moved/deep/index.js", "copied")
		require.Equal(w, "one", w.file("copied"))
		require.Equal(w, first, w.requireInstall(sandbox.InstallCached, "resume", "web"))
		require.Equal(w, changed, w.sh("web", look))
		w.ok("fork", "web", "fork")
		require.Equal(w, first, w.stamp("fork"))
		require.Equal(w, changed, w.sh("fork", look))

		reset := w.operate("reset", "web", "--yes")
		require.Equal(w, sandbox.InstallCached, reset.Install)
		require.Equal(w, pristine, w.sh("web", look))
		w.sh("web", "rm -r node_modules")
		require.Equal(w, first,
			w.requireInstall(sandbox.InstallCached, "restore", "web", "--yes", "--checkpoint", reset.Checkpoint.ID))
		require.Equal(w, changed, w.sh("web", look))
		require.Len(w, w.installObjects("install.json"), 1)
		w.requireNoLeak()
	})
}

func TestOnDockerASandboxHoldsOnlyWhatItChangedOfItsInstall(t *testing.T) {
	t.Parallel()
	w := asImageUser(onDocker(t))
	w.create("web", "--repo", w.installing("app", stamping+"head -c 5000000 /dev/urandom > node_modules/large\n"))
	before := w.bucketSize()
	w.prompt("web", "!echo mine > node_modules/mine")
	w.ok("fork", "web", "fork")
	w.ok("reset", "web", "--yes", "--keep-workspace")
	require.Less(t, w.bucketSize()-before, 200_000)
	for _, name := range []string{"web", "fork"} {
		require.Equal(t, "mine", w.sh(name, "ls /respawn/overlay/upper/project/node_modules"))
	}

	container := w.status("web").ContainerID
	_, err := w.engine.Try("exec", container, "rm", "/respawn/overlay/lower/project/node_modules/large")
	require.ErrorContains(t, err, "Read-only file system", "not even root may write to what is shared")

	// A host that has been pruned unpacks the install again.
	stamp := w.stamp("web")
	w.ok("recycle", "web")
	w.ok("rm", "fork", "--yes")
	w.engine.Run(t, "volume", "rm", w.keptInstalls()[0])
	require.Equal(t, stamp, w.requireInstall(sandbox.InstallCached, "resume", "web"))
	require.Equal(t, "mine", w.sh("web", "ls /respawn/overlay/upper/project/node_modules"))
}

// keptInstalls lists the volumes in which the engine has installs.
func (w *world) keptInstalls() []string {
	w.Helper()
	return strings.Fields(w.engine.Run(w, "volume", "ls", "--quiet", "--filter", "name=respawn-install-"+w.installation()))
}

func TestAChangedLockFileScriptImageOrVariableMissesTheCache(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	repo := w.installing("app", stamping)
	stamps := map[string]string{"at first": w.requireInstall(sandbox.InstallRan, w.creating("web", "--repo", repo)...)}
	resetWith := func(want sandbox.InstallOutcome, flags ...string) string {
		w.ok(append([]string{"set", "web", "--repo", repo}, flags...)...)
		return w.requireInstall(want, "reset", "web", "--yes")
	}

	w.write("app/src/main.js", "no key file")
	require.Equal(t, stamps["at first"], resetWith(sandbox.InstallCached))
	w.write("app/package-lock.json", "two")
	stamps["lock file"] = resetWith(sandbox.InstallRan)
	require.Equal(t, "two no key file", w.sh("web", "cat node_modules/lib/deep/index.js; printf ' '; cat src/main.js"))
	w.write("app/package-lock.json", "one\n")
	require.Equal(t, stamps["at first"], resetWith(sandbox.InstallCached))

	w.write("app/.respawn/install.sh", stamping+"# edited\n")
	stamps["script"] = resetWith(sandbox.InstallRan)
	stamps["image"] = resetWith(sandbox.InstallRan, "--image", w.engine.Image(t, testenv.User))
	stamps["variable"] = resetWith(sandbox.InstallRan, "-e", "MODE=production")
	stamps["no cache"] = w.requireInstall(sandbox.InstallRan, "reset", "web", "--yes", "--no-cache")
	require.Equal(t, stamps["no cache"], resetWith(sandbox.InstallCached))
	distinct := map[string]bool{}
	for _, stamp := range stamps {
		distinct[stamp] = true
	}
	require.Len(t, distinct, len(stamps), stamps)

	require.NoError(t, os.Remove(filepath.Join(repo, ".respawn", "install.sh")))
	w.ok("set", "web", "--repo", repo)
	require.Equal(t, sandbox.InstallNone, w.operate("reset", "web", "--yes").Install)
	require.Equal(t, "package-lock.json\nsrc", w.sh("web", `ls; test ! -e "$HOME/stamp"; echo "$STAMP"`))
	w.requireNoLeak()
}

func TestTwentyCreatesAtOnceRunTheInstallOnce(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	gate, runs := filepath.Join(w.home, "go"), filepath.Join(w.home, "runs")
	spec := sandbox.Spec{
		Agent: sandbox.Agent{Name: sandbox.Scripted},
		Repo:  w.installing("app", fmt.Sprintf("echo ran >> %s; %s\n%s", runs, until(gate), stamping)),
	}
	const creates = 20
	waiting := make(chan struct{}, creates)
	observer := starter.Observer{Step: func(step starter.Step) {
		if strings.HasPrefix(step.Label, "Waiting for another") && !step.Ended && step.Detail == "" {
			waiting <- struct{}{}
		}
	}}
	outcomes := make(chan string, creates)
	c := w.client()
	for n := range creates {
		go func() {
			outcome, err := c.Create(context.Background(), fmt.Sprint("box", n), spec, starter.Observe(observer))
			outcomes <- fmt.Sprint(outcome.Install, " ", err)
		}()
	}
	testenv.Eventually(t, "all but one wait", func() bool { return len(waiting) == creates-1 })
	w.write("go", "")

	counts := map[string]int{}
	for range creates {
		counts[<-outcomes]++
	}
	require.Equal(t, map[string]int{"ran <nil>": 1, "cached <nil>": creates - 1}, counts)
	require.Equal(t, "ran", w.file("runs"))
	require.Equal(t, w.stamp("box0"), w.stamp("box19"))
}

func TestAnotherHostUsesTheInstallThatOneHasMade(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	other := testenv.PrivateEngine(t, "installs")
	// Each engine imports a test image with an id of its own, and an install is only for the image that it was made on.
	w.engine.Run(t, "save", "--output", filepath.Join(w.home, "image.tar"), w.image)
	w.join("other", other)
	other.Run(t, "load", "--input", filepath.Join(w.home, "image.tar"))
	w.ok("drain", "other")
	stamp := w.requireInstall(sandbox.InstallRan, w.creating("web", "--repo", w.installing("app", stamping))...)
	w.ok("drain", "other", "--undo")
	w.ok("drain", "local")
	require.Equal(t, "other", w.status("web").Host)
	require.Equal(t, stamp, w.stamp("web"))
}

func TestAnInstallRunsInPlaceOnceItsKeyFilesHaveChanged(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	repo := w.installing("app", stamping+"echo generated > yarn.lock\n")
	first := w.requireInstall(sandbox.InstallRan, w.creating("web", "--repo", repo, w.script("echo set up"))...)
	w.sh("web", "echo '{}' > node_modules/lib/package.json")
	require.Equal(t, first, w.requireInstall(sandbox.InstallCached, "restart", "web"), "its own files are no key")

	w.sh("web", "echo two > package-lock.json")
	inPlace := w.requireInstall(sandbox.InstallRan, "restart", "web")
	require.NotEqual(t, first, inPlace)
	require.Equal(t, "installing two\n\n--- install.sh has ended ---\nset up", w.setupLog("web"))
	require.Equal(t, inPlace, w.requireInstall(sandbox.InstallCached, "restart", "web"))
	w.sh("web", "mkdir -p packages/new; echo '{}' > packages/new/package.json")
	w.requireInstall(sandbox.InstallRan, "restart", "web")

	// A new container lacks what the run in place wrote outside the workspace.
	w.ok("recycle", "web")
	require.NotEqual(t, first, w.requireInstall(sandbox.InstallRan, "resume", "web"))
	require.Len(t, w.installObjects("install.json"), 1)
	require.Equal(t, first, w.requireInstall(sandbox.InstallCached, "reset", "web", "--yes"))
	require.NotEqual(t, first,
		w.requireInstall(sandbox.InstallRan, "reset", "web", "--yes", "--keep-workspace", "--no-cache"))
}

func TestAnInstallThatFailsOrIsCancelledStoresNothing(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	repo := w.installing("app", stamping+"cat src/main.js\n")
	failure := w.fails(1, w.creating("web", "--repo", repo)...)
	require.Regexp(t, `install.sh exited 1 .*add src/main.js to install.key.* is in error`, failure.Message)
	require.Contains(t, w.setupLog("web"), "No such file")
	require.Empty(t, w.installObjects("*"))
	w.requireNoLeak()

	w.ok("set", "web", "--install-key", "src", "--install-key", "*.json")
	stamp := w.requireInstall(sandbox.InstallRan, "reset", "web", "--yes")
	stored := w.installObjects("*")

	w.ok("set", "web", "--install", w.write("slow.sh", "echo started; sleep 600"))
	reset := w.background("reset", "web", "--yes")
	w.awaitStep("web", "Running install.sh")
	w.ok("abort", "web")
	require.Equal(t, 1, reset().code)
	require.Equal(t, stamp, w.stamp("web"))
	require.Equal(t, stored, w.installObjects("*"))
	w.requireNoLeak()
}

func TestThoseWhoWaitForAnInstallShareItsFailureButNotItsCancellation(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	gate, runs := filepath.Join(w.home, "go"), filepath.Join(w.home, "runs")
	repo := w.installing("app", fmt.Sprintf("echo ran >> %s; %s; exit 7", runs, until(gate)))
	var creates []func() result
	for i, name := range []string{"first", "second", "third"} {
		creates = append(creates, w.background(w.creating(name, "--repo", repo)...))
		if i == 0 {
			testenv.Eventually(t, "the script runs", func() bool { return w.file("runs") == "ran" })
		} else {
			w.awaitStep(name, "Waiting for another sandbox's install")
		}
	}
	w.ok("abort", "first")
	testenv.Eventually(t, "another runs the script, and the last waits for that", func() bool {
		steps := w.status("second").Operation.Step + w.status("third").Operation.Step
		return w.file("runs") == "ran\nran" && strings.Contains(steps, "Waiting for another")
	})
	w.write("go", "")
	require.Contains(t, creates[1]().stderr, "install.sh exited 7")
	require.Contains(t, creates[2]().stderr, "install.sh exited 7")
	require.Equal(t, "ran\nran", w.file("runs"))
}

func TestADamagedInstallIsRunAgainAndCostsNoSandboxItsWork(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	repo := w.installing("app", stamping)
	first := w.requireInstall(sandbox.InstallRan, w.creating("web", "--repo", repo)...)
	w.prompt("web", "!echo draft > src/notes")
	w.ok("recycle", "web")
	for _, layer := range w.installObjects("*-workspace") {
		content, err := os.ReadFile(layer)
		require.NoError(t, err)
		content[len(content)/2] ^= 1
		require.NoError(t, os.WriteFile(layer, content, 0o600))
	}

	created := w.operate(w.creating("new", "--repo", repo)...)
	require.Equal(t, sandbox.InstallRan, created.Install)
	require.Contains(t, strings.Join(created.Notices, "\n"), "is damaged")
	require.NotEqual(t, first, w.stamp("new"))

	require.NotEqual(t, first, w.requireInstall(sandbox.InstallRan, "resume", "web"))
	require.Equal(t, "draft\n?? src/notes", w.sh("web", "cat src/notes; git status --porcelain"))
	w.ok("recycle", "web")
	require.NotContains(t, strings.Join(w.operate("resume", "web").Notices, "\n"), "damaged")
}

func TestAnInstallThatHoldsASecretIsNotStored(t *testing.T) {
	t.Parallel()
	w := onDocker(t)
	const secret = "made-up-registry-token"
	w.write("secrets.env", "NPM_TOKEN="+secret)
	for name, leak := range map[string][2]string{
		"system":   {`echo "token=$NPM_TOKEN" > "$HOME/.npmrc"`, `"/root/.npmrc" holds a secret`},
		"exported": {`export AUTH="Bearer $NPM_TOKEN"`, "a variable that it exports holds a secret"},
	} {
		created := w.operate(w.creating(name, "--secret", "NPM_TOKEN", "--repo", w.installing(name, stamping+leak[0]))...)
		require.Equal(t, sandbox.InstallRan, created.Install)
		require.Contains(t, strings.Join(created.Notices, "\n"), leak[1])
		require.Equal(t, w.stamp(name), w.requireInstall(sandbox.InstallCached, "restart", name))
	}
	require.Equal(t, w.installObjects("install.json"), w.installObjects("*"), "no layer is stored")

	_, err := w.engine.Try("exec", w.status("exported").ContainerID, "grep", secret, "/.respawn-exports")
	require.ErrorContains(t, err, "exit status 1")
	w.write("secrets.env", "NPM_TOKEN=rotated-"+secret)
	w.ok("restart", "exported")
	require.Equal(t, "Bearer rotated-"+secret, w.sh("exported", `echo "$AUTH"`))

	repo := w.installing("careful", stamping+`test -n "$NPM_TOKEN"`)
	w.create("careful", "--secret", "NPM_TOKEN", "--repo", repo)
	require.Len(t, w.installObjects("*-workspace"), 1)
}

func TestAnInstallIsSearchedForTheSecretThatItHadAndForItsOwnPaths(t *testing.T) {
	t.Parallel()
	w := onProcesses(t, "--secret-command", "cat /proc/sys/kernel/random/uuid")
	for name, leak := range map[string][2]string{
		"minted": {`echo "$TOKEN" > .npmrc`, `"/workspace/project/.npmrc" holds a secret`},
		"path":   {`echo "#!$PWD/python" > "$HOME/pip"`, "holds a path that, without containers, is another"},
	} {
		created := w.create(name, "--secret", "TOKEN", "--install", w.write(name, leak[0]))
		require.Contains(t, strings.Join(created.Notices, "\n"), leak[1])
	}
	require.Empty(t, w.installObjects("*-workspace"))
}

func TestASandboxWhoseInstallFailsIsNotLeftOnTheOneThatWasGuessed(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	repo := w.installing("app", stamping)
	w.create("first", "--repo", repo)
	w.write("app/.respawn/install.sh", "false")
	w.fails(1, w.creating("second", "--repo", repo)...)
	require.Equal(t, "package-lock.json\nsrc", w.sh("second", `ls; ls "$HOME"; echo "$STAMP"`))

	w.sh("second", "ln -sf absent .respawn/install.sh")
	require.Contains(t, w.fails(1, "restart", "second").Message, "is a link that leads to none")
	w.sh("second", "rm .respawn/install.sh")

	// The script that mends it leaves a process, as one that seeds a database does.
	w.sh("second", `echo 'sleep 600 & echo $! > left' > .respawn/install.sh`)
	require.Equal(t, sandbox.InstallRan, w.operate("restart", "second").Install)
	require.Equal(t, "ended", w.sh("second", `grep -q sleep "/proc/$(cat left)/cmdline" 2>/dev/null || echo ended`))
}

func TestAnInstallIsWholeInASandboxWhoseCheckpointsLeaveItOut(t *testing.T) {
	t.Parallel()
	w := onDocker(t, "--no-overlays")
	flags := []string{"--repo", w.installing("app", stamping), "--checkpoint-exclude", "node_modules"}
	stamp := w.requireInstall(sandbox.InstallRan, w.creating("web", flags...)...)
	checkpoint := w.prompt("web", "!echo draft > notes").Checkpoint
	w.ok("recycle", "web")
	require.Equal(t, stamp, w.requireInstall(sandbox.InstallCached, "restore", "web", "--yes", "--checkpoint", checkpoint))

	w.sh("web", "echo two > package-lock.json")
	w.requireInstall(sandbox.InstallRan, "restart", "web")
	w.prompt("web", "Hello.")
	w.ok("fork", "web", "fork", "--with-system")
	require.NotEqual(t, stamp, w.stamp("fork"))
}

func TestTheCacheKeepsToItsSizeAndKeepsWhatSandboxesNeed(t *testing.T) {
	t.Parallel()
	w := onDocker(t, "--cache-size", "1500kB")
	const script = stamping + "head -c 1000000 /dev/urandom > node_modules/large\n"
	stamps := map[string]string{}
	for _, name := range []string{"recycled", "removed", "running"} {
		repo := w.installing(name, script+"#"+name)
		stamps[name] = w.requireInstall(sandbox.InstallRan, w.creating(name, "--repo", repo)...)
	}
	require.Len(t, w.keptInstalls(), 3)
	w.ok("recycle", "recycled")
	w.ok("rm", "removed", "--yes")
	require.NoError(t, w.sweep().Get(t.Context(), nil))

	require.Len(t, w.installObjects("*-workspace"), 2)
	require.Len(t, w.keptInstalls(), 1)
	require.Equal(t, stamps["running"], w.requireInstall(sandbox.InstallCached, "restart", "running"))
	require.Equal(t, stamps["recycled"], w.requireInstall(sandbox.InstallCached, "resume", "recycled"))
}

func TestARepositoryGivenByURLIsClonedOnceForItsInstall(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	url := "file://" + w.installing("app", stamping)
	trace := filepath.Join(w.home, "trace")
	flags := []string{"--repo", url, "-e", "GIT_TRACE=" + trace}
	first := w.requireInstall(sandbox.InstallRan, w.creating("web", flags...)...)
	require.Equal(t, first, w.requireInstall(sandbox.InstallCached, w.creating("other", flags...)...))
	require.Equal(t, 2, strings.Count(w.file("trace"), "built-in: git clone"))
	for _, name := range []string{"web", "other"} {
		require.Equal(t, "## main...origin/main", w.sh(name, "git status --porcelain --branch 2>&1"))
	}
}

func TestASlowSetupHintsOnceAtAnInstall(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	require.Empty(t, w.create("quick", w.script("true")).Notices)
	require.Contains(t, strings.Join(w.create("slow", w.script("sleep 10")).Notices, "\n"), ".respawn/install.sh")
	require.Empty(t, w.operate("restart", "slow").Notices)
}
