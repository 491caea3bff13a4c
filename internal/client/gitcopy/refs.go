package gitcopy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/git"
)

type ref struct {
	name string
	id   git.ID
	// target is the ref that a symbolic one points to.
	target string
}

// keptNamespaces are the folders under refs/ that are copied. A rebase of merges keeps its labels in rewritten.
var keptNamespaces = []string{"heads", "tags", "remotes", "notes", "replace", "rewritten"}

// readRefs chooses the refs to copy, and writes HEAD.
func (c *copier) readRefs(ctx context.Context) error {
	c.head = c.source.Resolve(ctx, "HEAD^{commit}")
	headTarget, _ := c.source.Run(ctx, "symbolic-ref", "--quiet", "HEAD") // It prints nothing if HEAD is detached.
	listing, err := c.source.Run(ctx, "for-each-ref", "--format=%(refname) %(objectname) %(symref)")
	if err != nil {
		return err
	}
	for line := range strings.Lines(listing) {
		name, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		id, target, _ := strings.Cut(rest, " ")
		namespace, _, _ := strings.Cut(strings.TrimPrefix(name, "refs/"), "/")
		switch {
		case slices.Contains(keptNamespaces, namespace) || name == headTarget:
			c.refs = append(c.refs, ref{name: name, id: git.ID(id), target: target})
		case namespace == "stash":
			c.omitState("stashes")
		case namespace != "respawn" && namespace != "bisect": // A bisect is named with the other operations.
			c.omitState("refs/" + namespace)
		}
	}

	switch {
	case headTarget != "":
		return c.write("HEAD", "ref: "+headTarget+"\n")
	case c.head != "":
		return c.write("HEAD", string(c.head)+"\n")
	}
	return errors.New("HEAD names no commit: check out a branch")
}

func (c *copier) omitState(what string) { c.omitted.State = append(c.omitted.State, what) }

// writeRefs packs the user's refs, since two names may differ only in case, which the user's disk may not tell apart.
func (c *copier) writeRefs(ctx context.Context) error {
	present, err := c.packed(ctx, c.refObjects())
	if err != nil {
		return err
	}
	var packed strings.Builder
	loose := map[string]string{git.BaseFilesRef: string(c.snapshot)}
	if c.head != "" {
		loose[git.BaseHeadRef] = string(c.head)
	}
	for _, r := range c.refs {
		switch {
		case !present[r.id]:
			c.omitState("the broken ref " + r.name)
		case r.target != "" && c.keepsRef(r.target):
			loose[r.name] = "ref: " + r.target
		default:
			fmt.Fprintf(&packed, "%s %s\n", r.id, r.name)
		}
	}
	for name, value := range loose {
		if err := c.write(name, value+"\n"); err != nil {
			return err
		}
	}
	return c.write("packed-refs", packed.String())
}

func (c *copier) keepsRef(name string) bool {
	return slices.ContainsFunc(c.refs, func(r ref) bool { return r.name == name })
}

func (c *copier) refObjects() []git.ID {
	ids := make([]git.ID, len(c.refs))
	for i, r := range c.refs {
		ids[i] = r.id
	}
	return ids
}
