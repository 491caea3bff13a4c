package project

import (
	"context"
	"math"

	"github.com/respawn/respawn/sandbox"
)

// limit is how much of something a listing may take.
type limit struct {
	most, used int64
	// of says what is counted, for the error.
	of string
}

func (l *limit) spend(amount int64) error {
	if amount > l.most-l.used {
		return l.exceeded()
	}
	l.used += amount
	return nil
}

func (l *limit) exceeded() error {
	return sandbox.CodeFailed.Errorf("the sandbox's files are too much to compare: they have more than %d %s. "+
		"Remove what is not needed, or copy files out with cp", l.most, l.of)
}

// limits bound the memory and the time that one listing takes.
type limits struct {
	// interrupted returns an error once the listing is no longer wanted. What one rule costs to check has no limit.
	interrupted func() error

	paths, nameBytes, pathLength, depth limit
	// unpackedBytes is for all that a pass reads, which a small checkpoint can have any amount of.
	unpackedBytes limit
	// gitFileBytes is for the files of git's that are held until the pass has ended, and the next three for what is made
	// of them.
	gitFileBytes, indexBytes, ruleBytes, refs limit
	ruleChecks                                limit
}

func newLimits() *limits {
	return &limits{
		interrupted:   func() error { return nil },
		unpackedBytes: limit{most: math.MaxInt64, of: "bytes in all"},
		pathLength:    limit{most: math.MaxInt64, of: "bytes in one path"},
		paths:         limit{most: 2_000_000, of: "files and folders"},
		nameBytes:     limit{most: 256 << 20, of: "bytes of names"},
		depth:         limit{most: 512, of: "folders within one another"},
		gitFileBytes:  limit{most: 192 << 20, of: "bytes of git's indexes, refs and settings"},
		indexBytes:    limit{most: 192 << 20, of: "bytes of entries in git's indexes"},
		ruleBytes:     limit{most: 1 << 20, of: "bytes of rules in .gitignore files"},
		refs:          limit{most: 500_000, of: "git refs and hooks"},
		ruleChecks:    limit{most: 500_000_000, of: "pairs of a path and a .gitignore rule"},
	}
}

// newQuickLimits is for a listing that no user has asked for, and that must not hold up one who waits.
func newQuickLimits(ctx context.Context) *limits {
	l := newLimits()
	l.interrupted = ctx.Err
	l.unpackedBytes.most = 256 << 20
	l.pathLength.most = 4096
	l.paths.most = 100_000
	l.nameBytes.most = 16 << 20
	l.gitFileBytes.most = 16 << 20
	l.indexBytes.most = 16 << 20
	l.ruleBytes.most = 256 << 10
	l.refs.most = 50_000
	l.ruleChecks.most = 5_000_000
	return l
}
