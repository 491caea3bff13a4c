package patch

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
)

// Write writes the patch, and then counts of the files that it leaves out.
func (d *Diff) Write(w io.Writer) error {
	if err := d.WriteChanges(w); err != nil {
		return err
	}
	_, err := io.WriteString(w, api.DescribeLeftOut(d.leftOut))
	return err
}

// WriteChanges writes the patch alone.
func (d *Diff) WriteChanges(w io.Writer) error {
	// A bufio.Writer keeps its first error and returns it from every later write, so few writes need a check.
	out := bufio.NewWriterSize(w, 64<<10)
	for _, change := range d.changes {
		for _, part := range splitChangeOfType(change) {
			if err := d.writeChange(out, part); err != nil {
				return err
			}
		}
	}
	return out.Flush()
}

// splitChangeOfType makes a swap of a file and a link into a deletion and a creation, as git's format needs.
func splitChangeOfType(c changes.Change) []changes.Change {
	if c.From.Exists() && c.To.Exists() && c.From.Mode.IsFile() != c.To.Mode.IsFile() {
		return []changes.Change{{Path: c.Path, From: c.From}, {Path: c.Path, To: c.To}}
	}
	return []changes.Change{c}
}

func (d *Diff) writeChange(out *bufio.Writer, change changes.Change) error {
	oldLabel := quote("a/" + string(change.Path))
	newLabel := quote("b/" + string(change.Path))
	if _, err := fmt.Fprintf(out, "diff --git %s %s\n", oldLabel, newLabel); err != nil {
		return err
	}
	var unchangedMode git.Mode
	switch {
	case !change.From.Exists():
		fmt.Fprintf(out, "new file mode %s\n", change.To.Mode)
		oldLabel = "/dev/null"
	case !change.To.Exists():
		fmt.Fprintf(out, "deleted file mode %s\n", change.From.Mode)
		newLabel = "/dev/null"
	case change.From.Mode != change.To.Mode:
		fmt.Fprintf(out, "old mode %s\nnew mode %s\n", change.From.Mode, change.To.Mode)
	default:
		unchangedMode = change.To.Mode
	}
	if change.From.Sum == change.To.Sum {
		return nil
	}

	if change.From.Mode.IsFile() && d.isInLFS(change.Path) {
		var err error
		if change.From, err = d.asLFSPointer(change.From); err != nil {
			return err
		}
	}
	before, after, err := d.loadBoth(change)
	if err != nil {
		return err
	}
	if before.binary || after.binary {
		return d.writeBinary(out, before, after, unchangedMode)
	}
	// An empty file that comes or goes has no lines to show.
	if edits := findEdits(before.lines, after.lines); len(edits) > 0 {
		fmt.Fprintf(out, "--- %s\n+++ %s\n", endLabel(oldLabel), endLabel(newLabel))
		writeHunks(out, before.lines, after.lines, edits)
	}
	return nil
}

// endLabel puts a tab after a name with a space in it, as git does, so that its end is not taken for a date.
func endLabel(label string) string {
	if strings.Contains(label, " ") {
		return label + "\t"
	}
	return label
}

// quote puts a name in double quotes, with git's escapes, unless it is plain UTF-8. Some versions of git cannot read a
// header in which a folder's name ends in a space, so that is quoted too.
func quote(name string) string {
	isSpecial := func(r rune) bool { return unicode.IsControl(r) || r == '"' || r == '\\' }
	if utf8.ValidString(name) && !strings.ContainsFunc(name, isSpecial) && !strings.Contains(name, " /") {
		return name
	}
	quoted := []byte{'"'}
	for _, b := range []byte(name) {
		if b >= utf8.RuneSelf || isSpecial(rune(b)) {
			quoted = fmt.Appendf(quoted, `\%03o`, b)
		} else {
			quoted = append(quoted, b)
		}
	}
	return string(append(quoted, '"'))
}
