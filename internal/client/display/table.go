package display

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// Cell is a table's text, which need not be safe, and its style if it has one.
type Cell struct {
	Text  string
	Style Style
}

// Table is rows under headings, whose last column is free text.
type Table struct {
	Headings []string
	// Optional has the headings of the columns that a narrow terminal goes without, the least needed first.
	Optional []string
	Rows     [][]Cell
}

const (
	columnGap = 2
	// minLastWidth is how much of the last column is worth more than an optional one.
	minLastWidth = 24
)

var toSpaces = strings.NewReplacer("\n", " ", "\t", " ")

// PrintTable fits a table to a terminal, by leaving out optional columns and cutting the ends of lines. Anywhere else
// it prints all of it.
func (s Screen) PrintTable(table Table) {
	headings := make([]Cell, len(table.Headings))
	for i, heading := range table.Headings {
		headings[i] = Cell{Text: heading}
	}
	rows := append([][]Cell{headings}, table.Rows...)
	widths := make([]int, len(headings))
	for _, row := range rows {
		for i := range row {
			row[i].Text = toSpaces.Replace(Safe(row[i].Text))
			widths[i] = max(widths[i], ansi.StringWidth(row[i].Text))
		}
	}
	for _, heading := range table.Optional {
		if s.IsTerminal() && neededWidth(widths) > s.Width {
			widths[slices.Index(table.Headings, heading)] = 0
		}
	}

	var text strings.Builder
	for _, row := range rows {
		text.WriteString(s.Fit(s.formatRow(row, widths)) + "\n")
	}
	s.Printf("%s", text.String())
}

// neededWidth takes a width of 0 for a column that is left out.
func neededWidth(widths []int) int {
	last := len(widths) - 1
	needed := min(widths[last], minLastWidth)
	for _, width := range widths[:last] {
		if width > 0 {
			needed += width + columnGap
		}
	}
	return needed
}

func (s Screen) formatRow(row []Cell, widths []int) string {
	var line strings.Builder
	for i, cell := range row {
		if widths[i] == 0 {
			continue
		}
		text := cell.Text
		if cell.Style != "" {
			text = s.Paint(cell.Style, text)
		}
		line.WriteString(text + strings.Repeat(" ", widths[i]-ansi.StringWidth(cell.Text)+columnGap))
	}
	return strings.TrimRight(line.String(), " ")
}

// Fit cuts a line that would wrap on a terminal.
func (s Screen) Fit(line string) string {
	if !s.IsTerminal() {
		return line
	}
	return ansi.Truncate(line, s.Width, "…")
}
