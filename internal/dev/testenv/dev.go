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

// WithDev runs a package's examples while a respawn dev on the process runtime runs in a new home,
// which it names in this process's environment.
func WithDev(run func(temporalAddress string), flags ...string) {
	home, err := os.MkdirTemp("", "respawn-example-")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(home)
	dev := exec.CommandContext(context.Background(), Root("bin", "respawn"), append([]string{"dev", "--port", "0", "--ui-port", "0", "--runtime", "process"}, flags...)...)
	dev.Env = []string{"PATH=" + os.Getenv("PATH"), "RESPAWN_HOME=" + home}
	output, _ := dev.StdoutPipe()
	if err := dev.Start(); err != nil {
		log.Panicf("run make build first: %v", err)
	}
	defer dev.Wait()                          //nolint:errcheck // it is told to end
	defer dev.Process.Signal(syscall.SIGTERM) //nolint:errcheck // it may have ended
	ready, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		log.Panicf("respawn dev did not start: %v", err)
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "RESPAWN_") || strings.HasPrefix(name, "TEMPORAL_") {
			_ = os.Unsetenv(name)
		}
	}
	address := strings.TrimSuffix(strings.Fields(ready)[3], ",")
	for name, value := range map[string]string{
		"RESPAWN_HOME": home, "TEMPORAL_ADDRESS": address, "TEMPORAL_CONFIG_FILE": home + "/none.toml", "PATH": Root("bin") + ":" + os.Getenv("PATH"),
	} {
		_ = os.Setenv(name, value)
	}
	run(address)
}
