package transcript

import (
	"io"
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
func (d Draft) AsNew() Revision { return Revision{Events: revise(d.Blocks, nil)} }

// Revise compares a draft with the turn that it was made from, of which it holds only what the draft
// keeps. Of a changed turn only the blocks in its draft are left, so that nothing deleted lives on in
// a thought or a plan.
func (d Draft) Revise(original Events) (Revision, error) {
	// kept has the first event of the original that each block of the draft shows, or nil.
	kept := map[Block]*sandbox.Event{}
	var drafted []Block
	var longest int64
	for _, block := range d.Blocks {
		plain := block.plain()
		kept[plain] = nil
		drafted = append(drafted, plain)
		longest = max(longest, int64(len(block.Text)))
	}

	changed := false
	count := 0
	err := eachBlock(original, func(event sandbox.Event, text *io.SectionReader) error {
		position := count
		count++
		if text.Size() > 2*longest+maxStripped {
			changed = true
			return nil
		}
		block, err := readBlock(&event, text)
		if err != nil {
			return err
		}
		plain := block.plain()
		if position >= len(drafted) || drafted[position] != plain {
			changed = true
		}
		if first, inDraft := kept[plain]; inDraft && first == nil {
			kept[plain] = &event
		}
		return nil
	})
	if err != nil {
		return Revision{}, err
	}
	if !changed && count == len(drafted) {
		return Revision{Was: d.Was}, nil
	}
	return Revision{Was: d.Was, Events: revise(d.Blocks, kept)}, nil
}

// maxStripped is how much white space a text may lose, beyond half its size, and still count as unchanged.
// A text that is longer than that allows is not read at all.
const maxStripped = 1 << 20

// readBlock fills in an event's text, and returns its block.
func readBlock(event *sandbox.Event, text *io.SectionReader) (Block, error) {
	var shown strings.Builder
	if err := copyTidily(&shown, blockText(*event, text)); err != nil {
		return Block{}, err
	}
	whole, err := io.ReadAll(text)
	event.Text = string(whole)
	return Block{blockKinds[event.Kind], shown.String()}, err
}

// plain returns the block without the white space that editors add and strip by themselves.
func (b Block) plain() Block {
	lines := strings.Split(b.Text, "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " \t")
	}
	return Block{b.Kind, strings.Trim(strings.Join(lines, "\n"), "\n")}
}

func revise(draft []Block, kept map[Block]*sandbox.Event) (revised []sandbox.Event) {
	for i, block := range draft {
		event := sandbox.Event{Kind: block.Kind, Text: block.Text, Edited: true}
		if original := kept[block.plain()]; original != nil {
			event = *original
		} else if block.Kind == sandbox.EventTool {
			event.Tool.Title, event.Tool.Output, _ = strings.Cut(block.Text, "\n")
			event.Text = ""
		}
		switch {
		case block.Kind == sandbox.EventTool:
			event.Tool.ID = "call-" + strconv.Itoa(i+1)
		case block.Kind == sandbox.EventPrompt && i == 0:
			event.Kind = sandbox.EventPrompt
		case block.Kind == sandbox.EventPrompt:
			event.Kind = sandbox.EventSteer
		case i > 0 && draft[i-1].Kind == sandbox.EventMessage: // They will be read as one message.
			event.Text = "\n\n" + event.Text
		}
		revised = append(revised, event)
	}
	return append(revised, sandbox.Event{Kind: sandbox.EventEnd, StopReason: sandbox.EndTurn})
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
