package gitcopy

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/git"
)

// packObjects writes one pack of all that the copy refers to.
func (c *copier) packObjects(ctx context.Context) error {
	// A root that is missing, as that of a broken ref is, is passed over. Anything missing beneath one is an error.
	listArgs := []string{"rev-list", "--objects", "--ignore-missing"}
	if c.isPartialClone() {
		listArgs = append(listArgs, "--missing=allow-any")
	}
	list := c.source.Command(ctx, append(listArgs, "--stdin")...)
	list.Stdin = strings.NewReader(oneEachLine(c.roots()))

	// With one thread and no search for new deltas, packing is quick, and gives the same bytes each time.
	base := filepath.Join(c.GitDir, "objects", "pack", "pack")
	pack := c.source.Command(ctx,
		"-c", "pack.packSizeLimit=0", "-c", "pack.writeReverseIndex=false", "-c", "pack.indexVersion=2",
		"pack-objects", "--quiet", "--threads=1", "--window=0", "--delta-base-offset", base)
	var name strings.Builder
	pack.Stdout = &name

	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	list.Stdout = writer
	pack.Stdin = reader
	listed := make(chan error, 1)
	go func() {
		defer writer.Close()
		listed <- git.Wait(list)
	}()
	packErr := git.Wait(pack)
	_ = reader.Close() // This ends the listing, if packing has failed.
	if err := errors.Join(packErr, <-listed); err != nil {
		return err
	}

	if !c.isPartialClone() {
		return nil
	}
	// The mark tells git that what the pack refers to and lacks can be fetched.
	return c.write("objects/pack/pack-"+strings.TrimSpace(name.String())+".promisor", "")
}

// roots returns the objects that the copy's files name.
func (c *copier) roots() []git.ID {
	roots := slices.Concat(c.refObjects(), c.operationObjects, []git.ID{c.snapshot})
	if c.head != "" {
		roots = append(roots, c.head)
	}
	for _, entry := range c.index {
		if entry.Mode != git.ModeSubmodule {
			roots = append(roots, entry.ID)
		}
	}
	return roots
}

func (c *copier) isPartialClone() bool {
	return slices.ContainsFunc(c.userConfig, func(s setting) bool {
		return s.kind() == "extensions.partialclone" || (s.kind() == "remote.*.promisor" && s.isTrue())
	})
}

// packed returns those of some objects that the copy has. It must be called before the copy has remotes to ask.
func (c *copier) packed(ctx context.Context, ids []git.ID) (map[git.ID]bool, error) {
	copied := git.Repo{Dir: filepath.Dir(c.GitDir), GitDir: c.GitDir}.With("GIT_ALTERNATE_OBJECT_DIRECTORIES=")
	answers, err := copied.Feed(ctx, oneEachLine(ids), "cat-file", "--buffer", "--batch-check=%(objectname)")
	if err != nil {
		return nil, err
	}
	present := map[git.ID]bool{}
	for answer := range strings.SplitSeq(answers, "\n") {
		if id := git.ID(answer); id.IsValid() { // The answer for any other ends in "missing".
			present[id] = true
		}
	}
	return present, nil
}

// copyShallow lists the commits of the copy whose parents a shallow clone lacks.
func (c *copier) copyShallow(ctx context.Context) error {
	shallow, err := c.readOwn(ctx, "shallow")
	if err != nil || shallow == "" {
		return err
	}
	ends := idsIn(shallow)
	present, err := c.packed(ctx, ends)
	if err != nil {
		return err
	}
	ends = slices.DeleteFunc(ends, func(id git.ID) bool { return !present[id] })
	if len(ends) == 0 {
		return nil
	}
	return c.write("shallow", oneEachLine(ends))
}

func oneEachLine(ids []git.ID) string {
	var text strings.Builder
	for _, id := range ids {
		text.WriteString(string(id) + "\n")
	}
	return text.String()
}

// idsIn returns the words of a text that are whole ids.
func idsIn(text string) []git.ID {
	var ids []git.ID
	for word := range strings.FieldsSeq(text) {
		if id := git.ID(word); id.IsValid() {
			ids = append(ids, id)
		}
	}
	return ids
}
