package transcript

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/respawn/respawn/sandbox"
)

const instructions = `# Change or delete any block, or whole turns. A block runs from its "@@" line to the next.
# The kinds are user, agent and tool. A new turn starts with "@@ turn". Start a line of text that
# begins with "@@" with a backslash. The agent keeps its own memory up to the first changed turn.
`

// Block is a message or a tool call, as a person sees it.
type Block struct {
	Kind sandbox.EventKind
	Text string
}

// Draft is a turn of an edited thread. Was is its number in the original, or 0 if it is new.
type Draft struct {
	Was    int
	Blocks []Block
	// line is where it starts.
	line int
}

var (
	kindNames = map[sandbox.EventKind]string{sandbox.EventPrompt: "user", sandbox.EventMessage: "agent", sandbox.EventTool: "tool"}
	header    = regexp.MustCompile(`(?m)^\\*@@`)
	escaped   = regexp.MustCompile(`^\\+@@`)
	trailing  = regexp.MustCompile(`(?m)[ \t]+$`)
	lineEnds  = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// blockOf returns false for an event that cannot be edited.
func blockOf(event sandbox.Event) (Block, bool) {
	block := Block{event.Kind, event.Text}
	switch event.Kind {
	case sandbox.EventSteer:
		block.Kind = sandbox.EventPrompt
	case sandbox.EventTool:
		block.Text = toolText(event.Tool)
	case sandbox.EventPrompt, sandbox.EventMessage:
	case sandbox.EventThought, sandbox.EventPlan, sandbox.EventEnd:
		return Block{}, false
	}
	block.Text = strings.Trim(lineEnds.Replace(strings.ReplaceAll(block.Text, "\x00", "")), "\n")
	return block, strings.TrimSpace(block.Text) != ""
}

// same passes over the white space that editors add and strip by themselves.
func same(a, b Block) bool {
	plain := func(text string) string { return strings.Trim(trailing.ReplaceAllString(text, ""), "\n") }
	return a.Kind == b.Kind && (a.Text == b.Text || plain(a.Text) == plain(b.Text))
}

// Format writes turns in the form that [Parse] reads.
func Format(turns []sandbox.Turn) string {
	var text strings.Builder
	text.WriteString(instructions)
	for _, turn := range turns {
		fmt.Fprintf(&text, "\n@@ turn %d\n", turn.Turn)
		for _, event := range turn.Events {
			if block, ok := blockOf(event); ok {
				fmt.Fprintf(&text, "@@ %s\n%s\n", kindNames[block.Kind], header.ReplaceAllString(block.Text, `\$0`))
			}
		}
	}
	return text.String()
}

// Parse reads an edited thread. Its errors have [sandbox.CodeInvalid] and name a line.
func Parse(text []byte) ([]Draft, error) {
	if bytes.Contains(text, []byte{0}) {
		return nil, sandbox.CodeInvalid.Errorf("line 1: the thread is saved as UTF-16, or is not text: save it as UTF-8")
	}
	var p parser
	for i, line := range strings.Split(lineEnds.Replace(strings.TrimPrefix(string(text), "\ufeff")), "\n") {
		if problem := p.read(line, i+1); problem != "" {
			return nil, sandbox.CodeInvalid.Errorf("line %d: %s", i+1, problem)
		}
	}
	p.endBlock()
	return slices.DeleteFunc(p.drafts, func(d Draft) bool { return len(d.Blocks) == 0 }), nil
}

type parser struct {
	drafts []Draft
	last   int
	kind   sandbox.EventKind // "" outside a block
	lines  []string
}

func (p *parser) read(line string, number int) (problem string) {
	rest, isHeader := strings.CutPrefix(line, "@@")
	switch {
	case !isHeader && p.kind != "":
		if escaped.MatchString(line) {
			line = line[1:]
		}
		p.lines = append(p.lines, line)
		return ""
	case !isHeader && (strings.TrimSpace(line) == "" || strings.HasPrefix(line, "#")):
		return ""
	case !isHeader:
		return `this text is in no block: put "@@ user", "@@ agent" or "@@ tool" above it`
	}
	p.endBlock()
	words := strings.Fields(strings.ToLower(rest))
	if len(words) > 0 && len(words) <= 2 && words[0] == "turn" {
		return p.startTurn(words[1:], number)
	}
	for kind, name := range kindNames {
		if slices.Equal(words, []string{name}) {
			p.kind = kind
		}
	}
	switch {
	case p.kind == "":
		return fmt.Sprintf(`%.40q is not "@@ turn", "@@ user", "@@ agent" or "@@ tool"; if it is text, start it with a backslash`, line)
	case p.drafts == nil:
		return `this block is in no turn: put "@@ turn" above it`
	}
	return ""
}

func (p *parser) startTurn(number []string, line int) (problem string) {
	draft := Draft{line: line}
	if len(number) > 0 {
		var err error
		if draft.Was, err = strconv.Atoi(number[0]); err != nil || draft.Was <= p.last {
			return fmt.Sprintf(`turn %.20q must be a number above %d; a new turn needs none`, number[0], p.last)
		}
		p.last = draft.Was
	}
	p.drafts = append(p.drafts, draft)
	return ""
}

func (p *parser) endBlock() {
	if text := strings.Trim(strings.Join(p.lines, "\n"), "\n"); strings.TrimSpace(text) != "" {
		draft := &p.drafts[len(p.drafts)-1]
		draft.Blocks = append(draft.Blocks, Block{p.kind, text})
	}
	p.kind, p.lines = "", nil
}

// Revision is a turn of a fork. Events is nil if it is turn Was of the parent, unchanged.
type Revision struct {
	Was    int
	Events []sandbox.Event
}

// Revise compares drafts with the turns that they were made from. Of a changed turn only the
// blocks in its draft are left, so that nothing deleted lives on in a thought or a plan.
func Revise(drafts []Draft, original []sandbox.Turn) ([]Revision, error) {
	revisions := make([]Revision, len(drafts))
	for i, draft := range drafts {
		if draft.Was > len(original) {
			return nil, sandbox.CodeInvalid.Errorf("line %d: there is no turn %d to edit; a new turn needs no number", draft.line, draft.Was)
		}
		var events []sandbox.Event
		var blocks []Block
		if draft.Was > 0 {
			for _, event := range original[draft.Was-1].Events {
				if block, ok := blockOf(event); ok {
					events, blocks = append(events, event), append(blocks, block)
				}
			}
		}
		if revisions[i].Was = draft.Was; !slices.EqualFunc(blocks, draft.Blocks, same) {
			revisions[i].Events = revise(draft.Blocks, blocks, events)
		}
	}
	return revisions, nil
}

func revise(draft, blocks []Block, events []sandbox.Event) (revised []sandbox.Event) {
	for i, block := range draft {
		event := sandbox.Event{Kind: block.Kind, Text: block.Text, Edited: true}
		if at := slices.IndexFunc(blocks, func(b Block) bool { return same(b, block) }); at >= 0 {
			event = events[at]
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
		case i > 0 && draft[i-1].Kind == sandbox.EventMessage: // they will be read as one message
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
