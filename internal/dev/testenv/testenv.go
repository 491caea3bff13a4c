// Package testenv gives tests the real parts that they run on: a Docker engine, images made of this
// machine's programs, and object stores. A test that lacks a part is skipped by name, unless
// RESPAWN_TEST_NO_SKIP is set.
package testenv

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/respawn/respawn/internal/dev"
)

// Lack skips a test for want of something, or fails it where skipping is forbidden.
func Lack(tb testing.TB, what string) {
	tb.Helper()
	if os.Getenv("RESPAWN_TEST_NO_SKIP") != "" {
		tb.Fatalf("this test needs %s", what)
	}
	if log, err := os.OpenFile(os.Getenv("RESPAWN_TEST_SKIPS"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
		_, _ = fmt.Fprintf(log, "skipped %s: it needs %s\n", tb.Name(), what)
		_ = log.Close()
	}
	tb.Skipf("needs %s", what)
}

// Tools returns a path in the folder that .ci/install fills.
func Tools(names ...string) string {
	cache, _ := os.UserCacheDir()
	return filepath.Join(cmp.Or(os.Getenv("RESPAWN_TEST_TOOLS"), filepath.Join(cache, "respawn-test")), filepath.Join(names...))
}

// Program returns the path of a program among the tools or on the PATH.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	installed, _ := filepath.Glob(Tools("*", "bin", name))
	postgres, _ := filepath.Glob("/usr/lib/postgresql/*/bin/" + name)
	for _, candidate := range append(append(installed, postgres...), Tools("bin", name), name) {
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

// Eventually waits for a condition. Its limit only keeps a broken test from hanging.
func Eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for deadline, pause := time.Now().Add(5*time.Minute), 10*time.Millisecond; !holds(); pause = min(2*pause, 300*time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("waited in vain until %s", what)
		}
		time.Sleep(pause)
	}
}

// Output runs a program with no environment of this machine's but the PATH, and what is given.
func Output(ctx context.Context, env []string, name string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, env...)
	var complaint strings.Builder
	cmd.Stderr = &complaint
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s%s", name, strings.Join(args, " "), err, output, &complaint)
	}
	return strings.TrimSpace(string(output)), err
}

// FreePort returns a loopback port that nothing listens on.
func FreePort(tb testing.TB) int {
	tb.Helper()
	port, err := dev.FreePort(tb.Context())
	if err != nil {
		tb.Fatal(err)
	}
	return port
}

// Serve runs a server until the test ends, and returns once it listens on a loopback port.
func Serve(tb testing.TB, cmd *exec.Cmd, port int) {
	tb.Helper()
	log, err := os.Create(filepath.Join(tb.TempDir(), "log"))
	if err != nil {
		tb.Fatal(err)
	}
	cmd.Stdout, cmd.Stderr, cmd.Env = log, log, append(cmd.Env, "PATH="+os.Getenv("PATH"))
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.Setpgid = true
	if err := cmd.Start(); err != nil {
		tb.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	tb.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		<-exited
		_ = log.Close()
	})
	Eventually(tb, cmd.Path+" listens", func() bool {
		select {
		case <-exited:
			said, _ := os.ReadFile(log.Name())
			tb.Fatalf("%s ended:\n%s", cmd.Path, said)
		default:
		}
		conn, err := net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
		return err == nil && conn.Close() == nil
	})
}
