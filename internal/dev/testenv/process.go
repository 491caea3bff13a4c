package testenv

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/respawn/respawn/internal/dev"
)

// Output runs a program with no environment of this machine's but the PATH, and what is given.
func Output(ctx context.Context, env []string, name string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = append([]string{pathVariable()}, env...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s%s", name, strings.Join(args, " "), err, output, &stderr)
	}
	return strings.TrimSpace(string(output)), err
}

func pathVariable() string { return "PATH=" + os.Getenv("PATH") }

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
	serve(tb, cmd, func() bool { return isListening(port) })
}

// serve runs a server until the test ends, and returns the path of its output once it listens.
func serve(tb testing.TB, cmd *exec.Cmd, listens func() bool) string {
	tb.Helper()
	log, err := os.Create(filepath.Join(tb.TempDir(), "log"))
	if err != nil {
		tb.Fatal(err)
	}
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.Env = append(cmd.Env, pathVariable())
	// The server gets a process group of its own, so that its children can be killed with it.
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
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
			output, _ := os.ReadFile(log.Name())
			tb.Fatalf("%s ended:\n%s", cmd.Path, output)
		default:
		}
		return listens()
	})
	return log.Name()
}

func isListening(port int) bool {
	conn, err := net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	if err != nil {
		return false
	}
	return conn.Close() == nil
}
