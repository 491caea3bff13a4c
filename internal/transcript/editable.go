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
	escaped   = regexp.MustCompile(`^\\+@@`)
	lineEnds  = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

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
