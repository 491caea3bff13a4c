package project

import "github.com/respawn/respawn/internal/checkpoint"

// ReadWithEachLimitAtOne returns the errors of reading a snapshot with one limit after another lowered.
func ReadWithEachLimitAtOne(open checkpoint.Opener) map[string]error {
	each := func(l *limits) []*limit {
		return []*limit{
			&l.paths, &l.nameBytes, &l.depth, &l.gitFileBytes, &l.indexBytes, &l.ruleBytes, &l.refs, &l.ruleChecks,
			&l.pathLength, &l.unpackedBytes,
		}
	}
	failures := map[string]error{}
	for i := range each(newLimits()) {
		limits := newLimits()
		lowered := each(limits)[i]
		lowered.most = 1
		_, failures[lowered.of] = readWithin(limits, open, nil)
	}
	return failures
}
