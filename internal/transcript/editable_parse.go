package transcript

import (
	"bytes"
	"errors"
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
	// line is the number of the line on which the turn starts.
	line int
}

// headerNames has the word after "@@" for each kind of block.
var headerNames = map[sandbox.EventKind]string{
	sandbox.EventPrompt:  "user",
	sandbox.EventMessage: "agent",
	sandbox.EventTool:    "tool",
}

var (
	// escapedHeader matches a line of text to which [headerEscaper] has added a backslash.
	escapedHeader  = regexp.MustCompile(`^\\+@@`)
	toUnixLineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

const byteOrderMark = "\ufeff"

// Parse reads an edited thread. Its errors have [sandbox.CodeInvalid] and name a line.
func Parse(text []byte) ([]Draft, error) {
	if bytes.Contains(text, []byte{0}) {
		return nil, sandbox.CodeInvalid.Errorf(
			"line 1: the thread is saved as UTF-16, or is not text: save it as UTF-8")
	}
	normalized := toUnixLineEnds.Replace(strings.TrimPrefix(string(text), byteOrderMark))
	var p parser
	for line := range strings.SplitSeq(normalized, "\n") {
		p.lineNumber++
		if err := p.readLine(line); err != nil {
			return nil, sandbox.CodeInvalid.Errorf("line %d: %v", p.lineNumber, err)
		}
	}
	p.endBlock()
	return slices.DeleteFunc(p.drafts, func(d Draft) bool { return len(d.Blocks) == 0 }), nil
}

type parser struct {
	drafts     []Draft
	lineNumber int
	// lastTurn is the highest turn number so far.
	lastTurn int
	// blockKind and blockLines are the block that is being read. Outside a block they are empty.
	blockKind  sandbox.EventKind
	blockLines []string
}

func (p *parser) readLine(line string) error {
	switch {
	case strings.HasPrefix(line, "@@"):
		p.endBlock()
		return p.readHeader(line)
	case p.blockKind != "":
		if escapedHeader.MatchString(line) {
			line = line[1:]
		}
		p.blockLines = append(p.blockLines, line)
		return nil
	case strings.TrimSpace(line) == "" || strings.HasPrefix(line, "#"):
		return nil
	}
	return errors.New(`this text is in no block: put "@@ user", "@@ agent" or "@@ tool" above it`)
}

// readHeader reads a line that starts with "@@".
func (p *parser) readHeader(line string) error {
	words := strings.Fields(strings.ToLower(strings.TrimPrefix(line, "@@")))
	if len(words) == 1 && words[0] == "turn" {
		p.drafts = append(p.drafts, Draft{line: p.lineNumber})
		return nil
	}
	if len(words) == 2 && words[0] == "turn" {
		return p.startNumberedTurn(words[1])
	}
	for kind, name := range headerNames {
		if len(words) == 1 && words[0] == name {
			return p.startBlock(kind)
		}
	}
	return fmt.Errorf(
		`%.40q is not "@@ turn", "@@ user", "@@ agent" or "@@ tool"; if it is text, start it with a backslash`, line)
}

func (p *parser) startNumberedTurn(word string) error {
	number, err := strconv.Atoi(word)
	if err != nil || number <= p.lastTurn {
		return fmt.Errorf(`turn %.20q must be a number above %d; a new turn needs none`, word, p.lastTurn)
	}
	p.lastTurn = number
	p.drafts = append(p.drafts, Draft{Was: number, line: p.lineNumber})
	return nil
}

func (p *parser) startBlock(kind sandbox.EventKind) error {
	if len(p.drafts) == 0 {
		return errors.New(`this block is in no turn: put "@@ turn" above it`)
	}
	p.blockKind = kind
	return nil
}

// endBlock adds the block that is being read to the last turn, unless it is blank.
func (p *parser) endBlock() {
	text := strings.Trim(strings.Join(p.blockLines, "\n"), "\n")
	if strings.TrimSpace(text) != "" {
		draft := &p.drafts[len(p.drafts)-1]
		draft.Blocks = append(draft.Blocks, Block{Kind: p.blockKind, Text: text})
	}
	p.blockKind = ""
	p.blockLines = nil
}
