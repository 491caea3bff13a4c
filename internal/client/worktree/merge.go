package worktree

import (
	"context"
	"errors"

	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
)

// direction names the two sides of a merge, which carries the source's changes into the target.
type direction struct{ source, target string }

var (
	outOfSandbox = direction{source: "in the sandbox", target: "here"}
	intoSandbox  = direction{source: "here", target: "in the sandbox"}
)

// merged is what a merge makes of one path.
type merged struct {
	// version is what the target is to have. After a conflict, it has markers or is the target's own.
	version changes.Version
	// conflict says why the two sides cannot be merged, if they cannot.
	conflict string
}

// merge gives the target what has changed between the base and the source.
func (c contents) merge(ctx context.Context, d direction, base, source, target changes.Version) (merged, error) {
	sourceIsBase, sourceErr := c.same(ctx, source, base)
	targetIsBase, targetErr := c.same(ctx, target, base)
	sidesAgree, sidesErr := c.same(ctx, source, target)
	if err := errors.Join(sourceErr, targetErr, sidesErr); err != nil {
		return merged{}, err
	}
	bothAreFiles := source.Mode.IsFile() && target.Mode.IsFile()
	result := target
	if bothAreFiles {
		result.Mode = git.MergeModes(target.Mode, base.Mode, source.Mode)
	}

	var err error
	switch {
	case sourceIsBase || sidesAgree:
		return merged{version: result}, nil
	case targetIsBase && !bothAreFiles:
		return merged{version: source}, nil
	case targetIsBase:
		result.Sum, err = c.withLineEndsOf(source.Sum, target.Sum)
		return merged{version: result}, err
	case !source.Exists():
		return merged{version: target, conflict: "deleted " + d.source + ", and changed " + d.target}, nil
	case !target.Exists():
		return merged{version: target, conflict: "changed " + d.source + ", and deleted " + d.target}, nil
	case !bothAreFiles || base.Mode == git.ModeSymlink:
		return merged{version: target, conflict: "a link was changed on both sides"}, nil
	}

	sum, outcome, err := c.mergeLines(ctx, base, source, target, [3]string{d.target, "base", d.source})
	if err != nil {
		return merged{}, err
	}
	if outcome == git.NotText {
		return merged{version: target, conflict: "changed on both sides, and not text"}, nil
	}
	result.Sum, err = c.withLineEndsOf(sum, target.Sum)
	if outcome == git.Conflicted {
		return merged{version: result, conflict: "the same lines were changed on both sides"}, err
	}
	return merged{version: result}, err
}
