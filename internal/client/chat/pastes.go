package chat

import (
	"fmt"
	"strings"

	"github.com/respawn/respawn/internal/client/display"
)

// These say how long a paste may be and still be edited.
const (
	maxEditablePasteLines = 20
	maxEditablePasteBytes = 4 << 10
)

// pastes holds the texts that the editor shows as a label: those that are long, which would make each key slow, and
// those with a tab, which it would turn into spaces.
type pastes struct {
	// labelsAndTexts has each label, followed by its text.
	labelsAndTexts []string
}

// add returns what the editor is to hold for a text: the text itself, or a label.
func (p *pastes) add(text string) string {
	text = display.Safe(text) // Terminals paste a line's end as a carriage return.
	lines := strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1
	if lines <= maxEditablePasteLines && len(text) <= maxEditablePasteBytes && !strings.Contains(text, "\t") {
		return text
	}
	label := fmt.Sprintf("[paste %d: %s]", len(p.labelsAndTexts)/2+1, countOf(lines, "line"))
	p.labelsAndTexts = append(p.labelsAndTexts, label, text)
	return label
}

// expand puts each text in the place of its label.
func (p *pastes) expand(shown string) string {
	return strings.NewReplacer(p.labelsAndTexts...).Replace(shown)
}
