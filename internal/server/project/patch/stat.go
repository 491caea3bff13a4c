package patch

import "github.com/respawn/respawn/sandbox"

// Stat counts the lines that change in each file.
func (d *Diff) Stat() (sandbox.DiffStat, error) {
	stat := sandbox.DiffStat{Files: []sandbox.FileStat{}, LeftOut: d.leftOut}
	for _, change := range d.changes {
		before, after, err := d.loadBoth(change)
		if err != nil {
			return sandbox.DiffStat{}, err
		}
		file := sandbox.FileStat{
			Path:    quote(string(change.Path)),
			Binary:  before.binary || after.binary,
			OldSize: before.size,
			NewSize: after.size,
		}
		if !file.Binary {
			file.Insertions, file.Deletions = countLines(findEdits(before.lines, after.lines))
		}
		stat.Files = append(stat.Files, file)
	}
	return stat, nil
}
