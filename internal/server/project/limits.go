package project

import "github.com/respawn/respawn/sandbox"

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
	paths, nameBytes, depth limit
	// gitFileBytes is for the files of git's that are held until the pass has ended, and the next three for what is made
	// of them.
	gitFileBytes, indexBytes, ruleBytes, refs limit
	ruleChecks                                limit
}

func newLimits() *limits {
	return &limits{
		paths:        limit{most: 2_000_000, of: "files and folders"},
		nameBytes:    limit{most: 256 << 20, of: "bytes of names"},
		depth:        limit{most: 512, of: "folders within one another"},
		gitFileBytes: limit{most: 192 << 20, of: "bytes of git's indexes, refs and settings"},
		indexBytes:   limit{most: 192 << 20, of: "bytes of entries in git's indexes"},
		ruleBytes:    limit{most: 1 << 20, of: "bytes of rules in .gitignore files"},
		refs:         limit{most: 500_000, of: "git refs and hooks"},
		ruleChecks:   limit{most: 500_000_000, of: "pairs of a path and a .gitignore rule"},
	}
}
