package localfiles

import (
	"archive/tar"
	"bytes"
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/sandbox"
)

const maxConfigBytes = 64 << 20

// stateFolders are those in which agents keep past sessions and caches. They turn up when a user names their real
// ~/.claude or ~/.codex.
var stateFolders = []string{
	"projects", "sessions", "archived_sessions", "shell-snapshots", "shell_snapshots", "session-env", "file-history",
	"todos", "statsig", "debug", "log", "logs", "tmp", "cache", "backups", "paste-cache", "telemetry", "ide",
}

// AgentConfig reads a folder of instructions, skills and settings as a tar. It follows links, as
// such folders are often made of them, and leaves out credentials and past sessions.
func AgentConfig(_ context.Context, dir string) (Upload, error) {
	if err := requireFolder("agent_config", dir); err != nil {
		return Upload{}, err
	}
	var packed bytes.Buffer
	packer := configPacker{dir: dir, packed: &packed, archive: tar.NewWriter(&packed)}
	if err := packer.walk(".", nil); err != nil {
		return Upload{}, unreadable("agent_config", err)
	}
	for _, file := range packer.files {
		if err := packer.packFile(file); err != nil {
			return Upload{}, unreadable("agent_config", err)
		}
	}
	upload := Upload{Reader: &packed}
	if len(packer.omitted) > 0 {
		names := strings.Join(packer.omitted, ", ")
		upload.Notices = []string{"agent_config: left out, as credentials or past sessions: " + names}
	}
	return upload, packer.archive.Close()
}

// configPacker packs a folder in two passes. No file is packed until the walk has found all the private ones,
// because any file may be another name for one of those.
type configPacker struct {
	dir     string
	packed  *bytes.Buffer
	archive *tar.Writer

	files        []configFile
	privateFiles []fs.FileInfo
	// omitted has the names that the user is told were left out.
	omitted []string
}

type configFile struct {
	name   string // This is its name in the archive.
	target string // This is its path on disk, with links resolved.
	info   fs.FileInfo
}

// walk packs the folders at and under a name, and collects the files. It is given the folders that it is inside,
// so that a link to one of them is not followed forever.
func (p *configPacker) walk(name string, parents []fs.FileInfo) error {
	target, err := filepath.EvalSymlinks(filepath.Join(p.dir, name))
	if err != nil {
		return nil //nolint:nilerr // A link that leads nowhere is passed over.
	}
	info, err := os.Stat(target)
	if err != nil {
		return err
	}
	if name != "." && isPrivate(name, target) {
		p.omitted = append(p.omitted, name)
		p.privateFiles = append(p.privateFiles, info)
		return nil
	}
	if info.Mode().IsRegular() {
		p.files = append(p.files, configFile{name: name, target: target, info: info})
		return nil
	}
	if !info.IsDir() || path.Base(name) == ".git" || containsFile(parents, info) {
		return nil
	}

	entries, err := os.ReadDir(target)
	if err != nil {
		return err
	}
	if err := p.archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o755}); err != nil {
		return err
	}
	parents = append(slices.Clip(parents), info)
	for _, entry := range entries {
		if err := p.walk(path.Join(name, entry.Name()), parents); err != nil {
			return err
		}
	}
	return nil
}

// isPrivate reports whether a name, or the target that it leads to, holds credentials or past sessions.
func isPrivate(name, target string) bool {
	return agents.IsPrivate(name) ||
		agents.IsPrivate(filepath.ToSlash(target)) ||
		slices.Contains(stateFolders, name) ||
		strings.Contains(path.Base(name), ".sqlite")
}

func containsFile(files []fs.FileInfo, wanted fs.FileInfo) bool {
	return slices.ContainsFunc(files, func(file fs.FileInfo) bool { return os.SameFile(file, wanted) })
}

func (p *configPacker) packFile(file configFile) error {
	if containsFile(p.privateFiles, file.info) {
		p.omitted = append(p.omitted, file.name)
		return nil
	}
	if int64(p.packed.Len())+file.info.Size() > maxConfigBytes {
		return sandbox.CodeInvalid.Errorf("%s is over the limit of %s", p.dir, sandbox.Size(maxConfigBytes))
	}
	content, err := os.ReadFile(file.target)
	if err != nil {
		return err
	}
	header := &tar.Header{Name: file.name, Mode: int64(file.info.Mode().Perm() | 0o600), Size: int64(len(content))}
	if err := p.archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = p.archive.Write(content)
	return err
}
