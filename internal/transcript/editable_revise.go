package transcript

import (
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/respawn/respawn/sandbox"
)

// Revision is a turn of a fork. Events is nil if it is turn Was of the parent, unchanged.
type Revision struct {
	Was    int
	Events []sandbox.Event
}

// CheckNumbers returns an error if a draft names a turn that an original of that many turns lacks.
func CheckNumbers(drafts []Draft, turns int) error {
	for _, draft := range drafts {
		if draft.Was > turns {
			return sandbox.CodeInvalid.Errorf(
				"line %d: there is no turn %d to edit; a new turn needs no number", draft.line, draft.Was)
		}
	}
	return nil
}

// AsNew returns the revision of a draft that was made from no turn.
func (d Draft) AsNew() Revision { return Revision{Events: blocksToEvents(d.Blocks, nil)} }

// Revise compares a draft with the turn that it was made from. It holds in memory only those events of the
// original that the draft keeps. Of a changed turn only the blocks in its draft are left, so that nothing deleted
// lives on in a thought or a plan.
func (d Draft) Revise(original Events) (Revision, error) {
	c := newComparison(d.Blocks)
	if err := eachBlock(original, c.compareNext); err != nil {
		return Revision{}, err
	}
	if !c.changed && c.originalBlocks == len(d.Blocks) {
		return Revision{Was: d.Was}, nil
	}
	events := blocksToEvents(d.Blocks, c.keptEvents)
	carryFiles(events, c.files)
	return Revision{Was: d.Was, Events: events}, nil
}

// carryFiles leaves the files of a turn's prompt with one event of the changed turn: that prompt if it is kept, or
// else the one that was written in its place. If it was deleted, so are they.
func carryFiles(events []sandbox.Event, files []sandbox.FileInfo) {
	kept := slices.IndexFunc(events, func(event sandbox.Event) bool { return len(event.Files) > 0 })
	switch {
	case kept >= 0:
		// A later block with the same text has been given the same event.
		for i := kept + 1; i < len(events); i++ {
			events[i].Files = nil
		}
	case events[0].Kind == sandbox.EventPrompt && events[0].Edited:
		events[0].Files = files
	}
}

// comparison compares the blocks of an original turn, one by one, with those of a draft.
type comparison struct {
	// drafted has the draft's blocks, trimmed, and longestDrafted the size of the longest before it was.
	drafted        []Block
	longestDrafted int64
	// keptEvents has, for each block in drafted, the first event of the original that it shows, or nil.
	keptEvents map[Block]*sandbox.Event
	// files are those that came with the original's prompt.
	files []sandbox.FileInfo
	// originalBlocks counts the blocks that were compared, and changed says that one differed from the draft's.
	originalBlocks int
	changed        bool
}

func newComparison(draft []Block) *comparison {
	c := &comparison{keptEvents: map[Block]*sandbox.Event{}}
	for _, block := range draft {
		trimmed := block.trimmed()
		c.drafted = append(c.drafted, trimmed)
		c.keptEvents[trimmed] = nil
		c.longestDrafted = max(c.longestDrafted, int64(len(block.Text)))
	}
	return c
}

// maxStripped is how much white space a text may lose, beyond half its size, and still count as unchanged.
// A text that is longer than that allows is not read at all.
const maxStripped = 1 << 20

func (c *comparison) compareNext(event sandbox.Event, text *io.SectionReader) error {
	position := c.originalBlocks
	c.originalBlocks++
	c.files = append(c.files, event.Files...)
	if text.Size() > 2*c.longestDrafted+maxStripped {
		c.changed = true
		return nil
	}
	block, err := readBlock(&event, text)
	if err != nil {
		return err
	}
	trimmed := block.trimmed()
	if position >= len(c.drafted) || c.drafted[position] != trimmed {
		c.changed = true
	}
	if first, inDraft := c.keptEvents[trimmed]; inDraft && first == nil {
		c.keptEvents[trimmed] = &event
	}
	return nil
}

// readBlock fills in an event's text, and returns its block.
func readBlock(event *sandbox.Event, text *io.SectionReader) (Block, error) {
	var shown strings.Builder
	if err := copyNormalized(&shown, blockText(*event, text)); err != nil {
		return Block{}, err
	}
	whole, err := io.ReadAll(text)
	if err != nil {
		return Block{}, err
	}
	event.Text = string(whole)
	return Block{Kind: blockKinds[event.Kind], Text: shown.String()}, nil
}

// trimmed returns the block without the white space that editors add and strip by themselves.
func (b Block) trimmed() Block {
	lines := strings.Split(b.Text, "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " \t")
	}
	return Block{Kind: b.Kind, Text: strings.Trim(strings.Join(lines, "\n"), "\n")}
}

// blocksToEvents returns the events of a turn with these blocks. A block that is in keptEvents gets its original
// event back, and any other is marked as edited.
func blocksToEvents(blocks []Block, keptEvents map[Block]*sandbox.Event) []sandbox.Event {
	var events []sandbox.Event
	for i, block := range blocks {
		event := editedEvent(block)
		if original := keptEvents[block.trimmed()]; original != nil {
			event = *original
		}
		switch {
		case block.Kind == sandbox.EventTool:
			event.Tool.ID = "call-" + strconv.Itoa(i+1)
		case block.Kind == sandbox.EventPrompt && i == 0:
			event.Kind = sandbox.EventPrompt
		case block.Kind == sandbox.EventPrompt:
			event.Kind = sandbox.EventSteer
		case i > 0 && blocks[i-1].Kind == sandbox.EventMessage:
			// Two messages in a row are read as one, so a blank line keeps them apart.
			event.Text = "\n\n" + event.Text
		}
		events = append(events, event)
	}
	return append(events, sandbox.Event{Kind: sandbox.EventEnd, StopReason: sandbox.EndTurn})
}

// editedEvent returns the event for a block that a user wrote. The first line of a tool's block is its title.
func editedEvent(block Block) sandbox.Event {
	if block.Kind != sandbox.EventTool {
		return sandbox.Event{Kind: block.Kind, Text: block.Text, Edited: true}
	}
	title, output, _ := strings.Cut(block.Text, "\n")
	return sandbox.Event{Kind: block.Kind, Tool: sandbox.ToolCall{Title: title, Output: output}, Edited: true}
}

// EditedSize counts the bytes that a user wrote into a turn.
func EditedSize(events []sandbox.Event) (size int) {
	for _, event := range events {
		if event.Edited {
			size += len(event.Text) + len(toolText(event.Tool))
		}
	}
	return size
}
