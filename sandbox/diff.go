package sandbox

// DiffStat counts what a diff has.
type DiffStat struct {
	Files   []FileStat `json:"files"`
	LeftOut LeftOut    `json:"left_out"`
}

// FileStat is how much one file changed.
type FileStat struct {
	// Path is in double quotes, with git's escapes, where a patch has it so: if it is not UTF-8, say, or has a tab.
	Path       string `json:"path"`
	Insertions int    `json:"insertions"`
	Deletions  int    `json:"deletions"`
	// Binary says that the file is not text, or is too large to compare as text. No lines are counted then.
	Binary  bool  `json:"binary"`
	OldSize int64 `json:"old_size"`
	NewSize int64 `json:"new_size"`
}

// LeftOut counts the changed files that a diff does not show.
type LeftOut struct {
	// Ignored is for files that git ignores.
	Ignored int `json:"ignored"`
	// Worktrees is for the files of each linked worktree in the project, by its path, quoted as that of a [FileStat].
	Worktrees map[string]int `json:"worktrees,omitempty"`
	// Refused is for names such as .GIT, for which git would refuse the whole patch.
	Refused int `json:"refused"`
}

// Total returns how many files are left out, for whichever reason.
func (l LeftOut) Total() int {
	total := l.Ignored + l.Refused
	for _, count := range l.Worktrees {
		total += count
	}
	return total
}
