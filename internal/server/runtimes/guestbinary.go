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

var machineByArch = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

// FindGuest returns the guest binary for Linux on arch: the one given, or else one beside this
// program or on the PATH. To run in any image it must be static.
func FindGuest(given, arch string, static bool) (string, error) {
	candidates := []string{given}
	if given == "" {
		candidates = usualGuestPaths(arch)
	}
	for _, path := range candidates {
		if guestProblem(path, arch, static) == "" {
			return filepath.Abs(path)
		}
	}

	problem := guestName + " is not beside respawn or on the PATH"
	if given != "" {
		problem = given + " does not exist"
	}
	if i := slices.IndexFunc(candidates, exists); i >= 0 {
		problem = guestProblem(candidates[i], arch, static)
	}
	return "", sandbox.CodeFailed.Errorf("%s; get one with:\n"+
		"  CGO_ENABLED=0 GOOS=linux GOARCH=%s go install github.com/respawn/respawn/cmd/%s@latest",
		problem, arch, guestName)
}

// usualGuestPaths returns where a guest binary is looked for, the best place first. Errors are ignored,
// since a place that cannot be worked out only gives a path at which there is no guest.
func usualGuestPaths(arch string) []string {
	self, _ := os.Executable()
	self, _ = filepath.EvalSymlinks(self)
	ownDir := filepath.Dir(self)
	onPath, _ := exec.LookPath(guestName)
	return []string{
		filepath.Join(ownDir, guestName),
		// go install puts a program for another system in a folder named for that system.
		filepath.Join(ownDir, "linux_"+arch, guestName),
		onPath,
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// guestProblem says why a file cannot be the guest, or returns "" if it can.
func guestProblem(path, arch string, static bool) string {
	binary, err := elf.Open(path)
	if err != nil {
		return path + " is not a Linux program"
	}
	defer binary.Close()
	if want, known := machineByArch[arch]; known && binary.Machine != want {
		return fmt.Sprintf("%s is for another architecture than %s", path, arch)
	}
	namesALoader := func(segment *elf.Prog) bool { return segment.Type == elf.PT_INTERP }
	if static && slices.ContainsFunc(binary.Progs, namesALoader) {
		return path + " is dynamically linked, so it would not run in every image"
	}
	return ""
}
