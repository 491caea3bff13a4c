package testenv

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
)

// Tools returns a path in the folder that .ci/install fills.
func Tools(names ...string) string {
	cache, _ := os.UserCacheDir()
	dir := cmp.Or(os.Getenv("RESPAWN_TEST_TOOLS"), filepath.Join(cache, "respawn-test"))
	return filepath.Join(dir, filepath.Join(names...))
}

// Program returns the path of a program among the tools or on the PATH.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	installed, _ := filepath.Glob(Tools("*", "bin", name))
	postgres, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name)
	candidates := slices.Concat(installed, postgres, []string{Tools("bin", name), name})
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Lack(tb, name)
	return ""
}

// Root returns a path in the checkout.
func Root(names ...string) string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return filepath.Join(dir, filepath.Join(names...))
}

// Released returns a path in the source of the last release, whose programs are under bin.
func Released(tb testing.TB, names ...string) string {
	tb.Helper()
	if _, err := os.Stat(Root(".release", "commit")); err != nil || runtime.GOOS != "linux" {
		Lack(tb, "Linux, and the last release from make released")
	}
	return Root(".release", filepath.Join(names...))
}

// Built returns the path of a program that make build makes. With RESPAWN_TEST_RELEASED set it is
// the last release's, which shows whether a new test fails there.
func Built(tb testing.TB, name string) string {
	tb.Helper()
	if os.Getenv("RESPAWN_TEST_RELEASED") != "" {
		return Released(tb, "bin", name)
	}
	if runtime.GOOS != "linux" {
		Lack(tb, "Linux")
	}
	if _, err := os.Stat(Root("bin", name)); err != nil {
		Lack(tb, "bin/"+name+", from make build")
	}
	return Root("bin", name)
}
