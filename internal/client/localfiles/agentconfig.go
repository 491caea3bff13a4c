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

// state has the folders in which agents keep past sessions and caches, for users who name their real ~/.claude or ~/.codex.
var state = []string{
	"projects", "sessions", "archived_sessions", "shell-snapshots", "shell_snapshots", "session-env", "file-history",
	"todos", "statsig", "debug", "log", "logs", "tmp", "cache", "backups", "paste-cache", "telemetry", "ide",
}

// AgentConfig reads a folder of instructions, skills and settings as a tar. It follows links, as
// such folders are often made of them, and leaves out credentials and past sessions.
func AgentConfig(_ context.Context, dir string) (Upload, error) {
	if err := needFolder("agent_config", dir); err != nil {
		return Upload{}, err
	}
	var packed bytes.Buffer
	c := configPacker{dir: dir, packed: &packed, archive: tar.NewWriter(&packed)}
	if err := c.add(".", nil); err != nil {
		return Upload{}, unreadable("agent_config", err)
	}
	for _, f := range c.files {
		if err := c.addFile(f); err != nil {
			return Upload{}, unreadable("agent_config", err)
		}
	}
	upload := Upload{Reader: &packed}
	if c.left != nil {
		upload.Notices = []string{"agent_config: left out, as credentials or past sessions: " + strings.Join(c.left, ", ")}
	}
	return upload, c.archive.Close()
}

type configPacker struct {
	dir     string
	packed  *bytes.Buffer
	archive *tar.Writer
	left    []string
	// files wait until all the private ones are known, as any may be another name for one of those.
	files   []configFile
	private []fs.FileInfo
}

type configFile struct {
	name, target string
	info         fs.FileInfo
}

// add packs one name. Its parents are given, so that a link to one of them is not followed forever.
func (c *configPacker) add(name string, parents []fs.FileInfo) error {
	target, err := filepath.EvalSymlinks(filepath.Join(c.dir, name))
	if err != nil {
		return nil //nolint:nilerr // a link to nothing
	}
	info, err := os.Stat(target)
	switch {
	case err != nil:
		return err
	case name != "." && (agents.IsPrivate(name) || agents.IsPrivate(filepath.ToSlash(target)) || slices.Contains(state, name) || strings.Contains(path.Base(name), ".sqlite")):
		c.left, c.private = append(c.left, name), append(c.private, info)
		return nil
	case info.Mode().IsRegular():
		c.files = append(c.files, configFile{name, target, info})
		return nil
	case !info.IsDir() || path.Base(name) == ".git" || slices.ContainsFunc(parents, func(p fs.FileInfo) bool { return os.SameFile(p, info) }):
		return nil
	}
	entries, err := os.ReadDir(target)
	if err == nil {
		err = c.archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o755})
	}
	for _, entry := range entries {
		if err == nil {
			err = c.add(path.Join(name, entry.Name()), append(slices.Clip(parents), info))
		}
	}
	return err
}

func (c *configPacker) addFile(f configFile) error {
	if slices.ContainsFunc(c.private, func(p fs.FileInfo) bool { return os.SameFile(p, f.info) }) {
		c.left = append(c.left, f.name)
		return nil
	}
	if int64(c.packed.Len())+f.info.Size() > maxConfigBytes {
		return sandbox.CodeInvalid.Errorf("%s is over the limit of %s", c.dir, sandbox.Size(maxConfigBytes))
	}
	content, err := os.ReadFile(f.target)
	if err == nil {
		err = c.archive.WriteHeader(&tar.Header{Name: f.name, Mode: int64(f.info.Mode().Perm() | 0o600), Size: int64(len(content))})
	}
	if err == nil {
		_, err = c.archive.Write(content)
	}
	return err
}
