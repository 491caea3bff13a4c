// Package specfile reads a spec as people write it, in YAML or JSON. It is part of the client.
package specfile

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/respawn/respawn/sandbox"
)

// Read reads a file, or standard input for "-". Its relative paths start in its own folder.
func Read(path string) (sandbox.Spec, error) {
	input := os.Stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return sandbox.Spec{}, sandbox.CodeInvalid.Errorf("%v", err)
		}
		defer file.Close()
		input = file
	}
	// One byte past the limit is enough for Parse to refuse the spec.
	text, err := io.ReadAll(io.LimitReader(input, sandbox.MaxSpecBytes+1))
	if err != nil {
		return sandbox.Spec{}, sandbox.CodeInvalid.Errorf("%s: %v", path, err)
	}
	spec, err := Parse(text)
	if err != nil {
		return sandbox.Spec{}, sandbox.CodeInvalid.Errorf("%s: %v", path, err)
	}
	return ResolvePaths(spec, filepath.Dir(path)), nil
}

// ResolvePaths makes a spec's local paths absolute. A relative one starts in dir.
func ResolvePaths(spec sandbox.Spec, dir string) sandbox.Spec {
	spec.Setup = resolvePath(spec.Setup, dir)
	spec.Install.Script = resolvePath(spec.Install.Script, dir)
	spec.AgentConfig = resolvePath(spec.AgentConfig, dir)
	if !spec.RepoIsURL() {
		spec.Repo = resolvePath(spec.Repo, dir)
	}
	return spec
}

// resolvePath passes over errors: a path that comes out wrong is reported as missing when it is read.
func resolvePath(path, dir string) string {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		home, _ := os.UserHomeDir()
		path = filepath.Join(home, rest)
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	absolute, _ := filepath.Abs(filepath.Join(dir, path))
	return absolute
}
