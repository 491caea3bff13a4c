package chat

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// frame is the editor's rows on the screen, and where the cursor is among them.
type frame struct {
	rows []string
	// The cursor's place counts from 0, and its column is in cells.
	cursorRow, cursorColumn int
}

// draw returns the codes that write the frame from the start of an empty row.
func (f frame) draw() string {
	codes := strings.Join(f.rows, "\n") + cursorUp(len(f.rows)-1-f.cursorRow)
	return codes + ansi.CursorHorizontalAbsolute(f.cursorColumn+1)
}

// erase returns the codes that remove the frame, and leave the cursor where it began. If the terminal has narrowed
// since the frame was drawn, it has wrapped the rows to its new width.
func (f frame) erase(width int) string {
	above := f.cursorColumn / width
	for _, row := range f.rows[:f.cursorRow] {
		above += 1 + strings.Count(ansi.Hardwrap(row, width, true), "\n")
	}
	return "\r" + cursorUp(above) + ansi.EraseScreenBelow
}

// cursorUp exists because a terminal takes a count of 0 for 1.
func cursorUp(rows int) string {
	if rows <= 0 {
		return ""
	}
	return ansi.CursorUp(rows)
}
