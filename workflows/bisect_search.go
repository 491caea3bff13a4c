package workflows

import (
	"slices"

	"github.com/respawn/respawn/sandbox"
)

// search is a binary search for the first bad one of some states, any of which may have to be skipped.
type search struct {
	// verdicts has "" for a state that has not been tried.
	verdicts []sandbox.Verdict
	// good is the last state that is known to be good, or -1, and bad the first that is bad, or one past the last.
	good, bad int
}

func newSearch(states int) search {
	return search{verdicts: make([]sandbox.Verdict, states), good: -1, bad: states}
}

func (s *search) hasGood() bool { return s.good >= 0 }
func (s *search) hasBad() bool  { return s.bad < len(s.verdicts) }

// hasSkippedInRange reports whether a state that might be the first bad one was skipped.
func (s *search) hasSkippedInRange() bool {
	return slices.Contains(s.verdicts[s.good+1:s.bad], sandbox.Skipped)
}

// next returns the state to try: both ends first, the last ahead of the first, and then the middle of the longest
// stretch that is untried. With no skips that is all that is left, and with some it leads away from them.
func (s *search) next() (index int, isNeeded bool) {
	isOpen := func(i int) bool { return s.good < i && i < s.bad && s.verdicts[i] == "" }
	for _, end := range []int{len(s.verdicts) - 1, 0} {
		if isOpen(end) {
			return end, true
		}
	}
	longest, length := 0, 0
	for i := range s.verdicts {
		if !isOpen(i) {
			length = 0
			continue
		}
		length++
		if length > longest {
			longest = length
			index = i - length/2
		}
	}
	return index, longest > 0
}

func (s *search) record(index int, verdict sandbox.Verdict) {
	s.verdicts[index] = verdict
	switch verdict {
	case sandbox.Good:
		s.good = index
	case sandbox.Bad:
		s.bad = index
	case sandbox.Skipped:
	}
}
