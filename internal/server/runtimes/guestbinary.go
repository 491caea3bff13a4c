package runtimes

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/respawn/respawn/sandbox"
)

const guestName = "respawn-guest"

var machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

// FindGuest returns the guest binary for Linux on arch: the one given, or else one beside this
// program or on the PATH. To run in any image it must be static.
func FindGuest(given, arch string, static bool) (string, error) {
	candidates := []string{given}
	if given == "" {
		self, _ := os.Executable() // without it, the PATH is left
		self, _ = filepath.EvalSymlinks(self)
		onPath, _ := exec.LookPath(guestName)
		// go install puts a program for another system in a folder named for that system.
		candidates = []string{filepath.Join(filepath.Dir(self), guestName), filepath.Join(filepath.Dir(self), "linux_"+arch, guestName), onPath}
	}
	problem := guestName + " is not beside respawn or on the PATH"
	if given != "" {
		problem = given + " does not exist"
	}
	for _, path := range slices.Backward(candidates) {
		if _, err := os.Stat(path); err == nil {
			problem = checkGuest(path, arch, static)
		}
	}
	for _, path := range candidates {
		if checkGuest(path, arch, static) == "" {
			return filepath.Abs(path)
		}
	}
	return "", sandbox.CodeFailed.Errorf("%s; get one with:\n  CGO_ENABLED=0 GOOS=linux GOARCH=%s go install github.com/respawn/respawn/cmd/%s@latest",
		problem, arch, guestName)
}

func checkGuest(path, arch string, static bool) (problem string) {
	binary, err := elf.Open(path)
	if err != nil {
		return path + " is not a Linux program"
	}
	defer binary.Close()
	if want, known := machines[arch]; known && binary.Machine != want {
		return fmt.Sprintf("%s is for another architecture than %s", path, arch)
	}
	if static && slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return path + " is dynamically linked, so it would not run in every image"
	}
	return ""
}
