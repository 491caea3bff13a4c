package patch

import (
	"slices"
	"sort"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// edit replaces the old lines from Start to End with the new lines from ReplStart to ReplEnd.
type edit = lcs.Diff

// exactUpTo is about the most changed lines for which lcs finds the shortest diff. Past that it gives up, and replaces
// all that it has not reached.
const exactUpTo = 90

// findEdits returns the edits that make one text into another, in order. A long diff is cut at lines that both texts
// have once, as a patience diff is, so that lcs gets pieces that it can solve.
func findEdits(before, after []string) []edit {
	edits := lcs.DiffLines(before, after)
	if insertions, deletions := countLines(edits); insertions+deletions <= exactUpTo {
		return edits
	}

	edits = nil
	var start match
	for _, end := range append(findAnchors(before, after), match{len(before), len(after)}) {
		oldPiece := before[start.before:end.before]
		newPiece := after[start.after:end.after]
		if !slices.Equal(oldPiece, newPiece) {
			for _, e := range lcs.DiffLines(oldPiece, newPiece) {
				edits = append(edits, edit{
					Start: start.before + e.Start, End: start.before + e.End,
					ReplStart: start.after + e.ReplStart, ReplEnd: start.after + e.ReplEnd,
				})
			}
		}
		start = match{end.before + 1, end.after + 1}
	}
	return edits
}

func countLines(edits []edit) (insertions, deletions int) {
	for _, e := range edits {
		insertions += e.ReplEnd - e.ReplStart
		deletions += e.End - e.Start
	}
	return insertions, deletions
}

// match is the position of a line in both texts.
type match struct{ before, after int }

// findAnchors returns as many as it can of the lines that both texts have once, in an order that both have.
func findAnchors(before, after []string) []match {
	inBefore := positionsOf(before)
	inAfter := positionsOf(after)

	// This finds a longest increasing subsequence. ends[n] is the best last link of a chain of n+1 matches.
	type link struct {
		match
		previous *link
	}
	var ends []*link
	for i, line := range before {
		j, found := inAfter[line]
		if !found || j == repeated || inBefore[line] == repeated {
			continue
		}
		next := &link{match: match{i, j}}
		n := sort.Search(len(ends), func(n int) bool { return ends[n].after > j })
		if n > 0 {
			next.previous = ends[n-1]
		}
		if n == len(ends) {
			ends = append(ends, nil)
		}
		ends[n] = next
	}
	if len(ends) == 0 {
		return nil
	}

	var anchors []match
	for l := ends[len(ends)-1]; l != nil; l = l.previous {
		anchors = append(anchors, l.match)
	}
	slices.Reverse(anchors)
	return anchors
}

// repeated is the position of a line that a text has more than once.
const repeated = -1

func positionsOf(lines []string) map[string]int {
	positions := map[string]int{}
	for i, line := range lines {
		if _, seen := positions[line]; seen {
			positions[line] = repeated
		} else {
			positions[line] = i
		}
	}
	return positions
}
