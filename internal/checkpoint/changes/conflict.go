package changes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/respawn/respawn/sandbox"
)

// Conflict is a path that cannot be given its change, and why.
type Conflict struct {
	Path   Path
	Reason string
}

// maxListed is how many conflicts an error lists.
const maxListed = 100

// ConflictError lists conflicts, and ends with advice if there is any. It returns nil for none.
func ConflictError(conflicts []Conflict, advice string) error {
	if len(conflicts) == 0 {
		return nil
	}
	slices.SortFunc(conflicts, func(a, b Conflict) int { return strings.Compare(string(a.Path), string(b.Path)) })
	lines := []string{"the files below conflict, so nothing was changed"}
	for _, conflict := range conflicts[:min(len(conflicts), maxListed)] {
		lines = append(lines, fmt.Sprintf("  %s: %s", conflict.Path.Shown(), conflict.Reason))
	}
	if len(conflicts) > maxListed {
		lines = append(lines, fmt.Sprintf("  and %d more", len(conflicts)-maxListed))
	}
	return sandbox.CodeConflict.Errorf("%s", strings.TrimSpace(strings.Join(append(lines, advice), "\n")))
}

// Check returns the changes that cannot be written as the folder is now. One that has been written already is fine.
func (f Folder) Check(changes []Change) ([]Conflict, error) {
	removed := map[Path]bool{}
	for _, change := range changes {
		removed[change.Path] = !change.To.Exists()
	}
	var conflicts []Conflict
	for _, change := range changes {
		reason, err := f.conflictOf(change, removed)
		if err != nil {
			return nil, err
		}
		if reason != "" {
			conflicts = append(conflicts, Conflict{Path: change.Path, Reason: reason})
		}
	}
	return conflicts, nil
}

func (f Folder) conflictOf(change Change, removed map[Path]bool) (reason string, _ error) {
	if !change.Path.IsWritable() {
		return "it is outside the project, or in .git", nil
	}
	present, err := f.Version(change.Path)
	switch {
	case err != nil:
		return "", err
	case present != change.From && present != change.To:
		return "it was changed just now", nil
	case present.Exists() || !change.To.Exists():
		return "", nil
	}

	obstacles, err := f.obstaclesTo(change.Path)
	for _, obstacle := range obstacles {
		if !removed[obstacle] {
			return obstacle.Shown() + " is in its way", nil
		}
	}
	return "", err
}

// obstaclesTo returns what must go before a file can be made at a path that has none.
func (f Folder) obstaclesTo(p Path) ([]Path, error) {
	last, info, err := f.walk(p)
	switch {
	case err != nil || info == nil:
		return nil, err
	case info.IsDir():
		return f.contentsOf(last)
	}
	return []Path{last}, nil
}
