package testenv

import (
	"bufio"
	"context"
	"log"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// WithDev is for a package's examples. It starts a respawn dev on the process runtime in a new home, points this
// process's environment at it, and calls run.
func WithDev(run func(temporalAddress string), flags ...string) {
	home, err := os.MkdirTemp("", "respawn-example-")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(home)

	args := append([]string{"dev", "--port", "0", "--ui-port", "0", "--runtime", "process"}, flags...)
	cmd := exec.CommandContext(context.Background(), Root("bin", "respawn"), args...)
	cmd.Env = []string{pathVariable(), "RESPAWN_HOME=" + home}
	output, err := cmd.StdoutPipe()
	if err != nil {
		log.Panic(err)
	}
	if err := cmd.Start(); err != nil {
		log.Panicf("run make build first: %v", err)
	}
	defer func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // It may have ended already.
		_ = cmd.Wait()
	}()

	readyLine, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		log.Panicf("respawn dev did not start: %v", err)
	}
	// Temporal's address is the fourth word of that line.
	temporalAddress := strings.TrimSuffix(strings.Fields(readyLine)[3], ",")
	pointEnvironmentAt(home, temporalAddress)
	run(temporalAddress)
}

// pointEnvironmentAt replaces the user's own settings for respawn and Temporal in this process.
func pointEnvironmentAt(home, temporalAddress string) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "RESPAWN_") || strings.HasPrefix(name, "TEMPORAL_") {
			_ = os.Unsetenv(name)
		}
	}
	_ = os.Setenv("RESPAWN_HOME", home)
	_ = os.Setenv("TEMPORAL_ADDRESS", temporalAddress)
	_ = os.Setenv("TEMPORAL_CONFIG_FILE", home+"/none.toml")
	_ = os.Setenv("PATH", Root("bin")+":"+os.Getenv("PATH"))
}
