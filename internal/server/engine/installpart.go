package engine

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"path"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/transcript/mask"
	"github.com/respawn/respawn/sandbox"
)

// forbiddenTexts are what a result may not hold if it is to be shared.
type forbiddenTexts struct {
	secrets mask.Set
	// builderName is in the paths of a builder that is no container, and those are gone once it is.
	builderName mask.Set
}

// installPart is one of an install's layers, and what is learnt of it as it goes by.
type installPart struct {
	name store.InstallPart
	// dir is the folder that the layer's paths start in.
	dir       string
	forbidden forbiddenTexts

	bytes, files  int64
	outline       bytes.Buffer
	outlinedBytes int64
}

// maxOutlinedBytes bounds the files of an outline, which is made in memory.
const maxOutlinedBytes = 8 << 20

// isOutlined selects the files that say which others git ignores, such as the one that Python puts in an environment.
func (p *installPart) isOutlined(entry *tar.Header) bool {
	cost := entry.Size + int64(len(entry.Name))
	if path.Base(entry.Name) != ".gitignore" || p.outlinedBytes+cost > maxOutlinedBytes {
		return false
	}
	p.outlinedBytes += cost
	return true
}

// unsharedError says why an install's result is not stored.
type unsharedError string

func (u unsharedError) Error() string { return string(u) }

func (p *installPart) inspect(entry *tar.Header, content io.Reader) error {
	p.bytes += entry.Size
	p.files++
	if p.bytes > sandbox.MaxWorkspaceBytes || p.files > 2*sandbox.MaxWorkspaceFiles {
		return sandbox.CodeFailed.Errorf("what install.sh wrote is over the limit of %s or %d files",
			sandbox.Size(sandbox.MaxWorkspaceBytes), sandbox.MaxWorkspaceFiles)
	}
	secret := mask.Finder{Set: p.forbidden.secrets}
	ownPath := mask.Finder{Set: p.forbidden.builderName}
	finders := io.MultiWriter(&secret, &ownPath)
	_, _ = io.WriteString(finders, entry.Name+"\n"+entry.Linkname+"\n") // A finder takes every write.
	if _, err := io.Copy(finders, content); err != nil {
		return err
	}

	file := fmt.Sprintf("%.200q", p.forbidden.secrets.String(path.Join(p.dir, entry.Name)))
	switch {
	case secret.Found && p.name == store.InstalledSystem && path.Base(entry.Name) == guestapi.InstallExportsFile:
		return unsharedError("a variable that it exports holds a secret's value")
	case secret.Found:
		return unsharedError(file + " holds a secret's value")
	case ownPath.Found && path.Ext(entry.Name) != ".log":
		return unsharedError(file + " holds a path that, without containers, is another for each sandbox")
	}
	return nil
}
