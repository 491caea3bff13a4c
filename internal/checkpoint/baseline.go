package checkpoint

import (
	"slices"
)

// Baseline is what a tree had at one time. Taking one reads no file, so it suits a tree as large as a whole system.
type Baseline struct{ entries []scannedEntry }

// Baseline notes what the tree has now.
func (t Tree) Baseline() (Baseline, error) {
	top, err := openFolder(t.Dir)
	if err != nil {
		return Baseline{}, err
	}
	defer top.Close()
	entries, err := t.scan(top.root, &disturbanceDetector{})
	return Baseline{entries: entries}, err
}

// PlanSince plans a layer with all that was written or removed since a baseline, for [Tree.Apply] to put on a tree like
// the one of then. The caller must close the plan.
func (t Tree) PlanSince(baseline Baseline) (*Plan, error) {
	p, err := t.newPlan(nil)
	if err != nil {
		return nil, err
	}
	current, err := t.scan(p.folder.root, &p.disturbance)
	if err != nil {
		_ = p.Close()
		return nil, err
	}

	unmatched := make(map[string]scannedEntry, len(baseline.entries))
	for _, e := range baseline.entries {
		unmatched[e.Path] = e
	}
	for _, e := range current {
		if e != unmatched[e.Path] {
			p.changes = append(p.changes, change{scannedEntry: e})
		}
		delete(unmatched, e.Path)
	}
	for name := range unmatched {
		p.changes = append(p.changes, change{scannedEntry: scannedEntry{entry: deletionOf(name)}})
	}
	slices.SortFunc(p.changes, compareChanges)
	return p, nil
}
