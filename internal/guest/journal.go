package guest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/transcript/mask"
	"github.com/respawn/respawn/sandbox"
)

// Bounds on one event. The agent's own session keeps the whole of a tool's input and output.
const (
	maxPiece     = 256 << 10
	maxToolField = 32 << 10
	maxPlanItems = 200
	maxLabel     = 1 << 10
)

// journal turns an agent's updates into masked events, a line of JSON each.
type journal struct {
	feed    *feed
	secrets *secrets
	// fail ends the turn when its events can no longer be kept.
	fail func(error)

	mu     sync.Mutex
	seq    int
	ended  bool
	text   mask.Stream
	kind   sandbox.EventKind // of the text that may be held back
	output map[string][]byte // what each running command has printed
}

func newJournal(feed *feed, secrets *secrets, fail func(error)) *journal {
	return &journal{feed: feed, secrets: secrets, fail: fail, output: map[string][]byte{}}
}

func (j *journal) record(update acp.Update) {
	switch update.Kind { //nolint:exhaustive // the rest are not part of a transcript
	case acp.AgentMessage:
		j.say(sandbox.EventMessage, update.Text())
	case acp.AgentThought:
		j.say(sandbox.EventThought, update.Text())
	case acp.ToolCall, acp.ToolUpdate:
		if call := j.tool(update); call != (sandbox.ToolCall{ID: call.ID}) {
			j.add(sandbox.Event{Kind: sandbox.EventTool, Tool: call})
		}
	case acp.Plan:
		event := sandbox.Event{Kind: sandbox.EventPlan}
		for _, entry := range update.Entries[:min(len(update.Entries), maxPlanItems)] {
			event.Plan = append(event.Plan, sandbox.PlanItem{Content: j.clean(entry.Content, maxLabel), Status: entry.Status})
		}
		j.add(event)
	}
}

func (j *journal) tool(update acp.Update) sandbox.ToolCall {
	j.mu.Lock()
	defer j.mu.Unlock()
	call := update.Tool()
	if len(j.output[call.ID]) < 2*maxToolField && update.Meta.TerminalOutputDelta.Data != "" {
		j.output[call.ID] = append(j.output[call.ID], update.Meta.TerminalOutputDelta.Data...)
	}
	if call.Status == sandbox.Completed || call.Status == sandbox.Failed {
		call.Output = cmp.Or(string(j.output[call.ID]), call.Output)
		delete(j.output, call.ID)
	}
	call.ID, call.Kind, call.Title = j.clean(call.ID, maxLabel), j.clean(call.Kind, maxLabel), j.clean(call.Title, maxLabel)
	call.Input, call.Output = j.clean(call.Input, maxToolField), j.clean(call.Output, maxToolField)
	call.Edit = j.cleanEdit(call.Edit)
	return call
}

// cleanEdit drops an edit that is too large, since a part of one would mislead.
func (j *journal) cleanEdit(edit sandbox.Edit) sandbox.Edit {
	if max(len(edit.Old), len(edit.New)) > maxToolField {
		return sandbox.Edit{}
	}
	return sandbox.Edit{
		Path: j.clean(edit.Path, maxLabel), Old: j.clean(edit.Old, maxToolField), New: j.clean(edit.New, maxToolField),
	}
}

// clean masks first, since half of a secret would not be recognised.
func (j *journal) clean(text string, limit int) string {
	return clip(j.secrets.masks().String(text), limit)
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

func (j *journal) say(kind sandbox.EventKind, text string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if kind != j.kind {
		j.writeText(j.text.Flush())
		j.kind = kind
	}
	j.writeText(j.text.Push(j.secrets.masks(), []byte(text)))
}

func (j *journal) writeText(text []byte) {
	for len(text) > 0 {
		n := min(len(text), maxPiece)
		for n < len(text) && !utf8.RuneStart(text[n]) {
			n++
		}
		j.write(sandbox.Event{Kind: j.kind, Text: string(text[:n])})
		text = text[n:]
	}
}

func (j *journal) add(event sandbox.Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.writeText(j.text.Flush())
	event.Text = j.secrets.masks().String(event.Text)
	j.write(event)
}

func (j *journal) write(event sandbox.Event) {
	event.Seq = j.seq + 1
	line, err := json.Marshal(event)
	switch {
	case j.ended:
		return
	case event.Kind != sandbox.EventEnd && j.feed.written()+int64(len(line)) > sandbox.MaxTurnBytes:
		err = fmt.Errorf("the agent said more in one turn than the limit of %s", sandbox.Size(sandbox.MaxTurnBytes))
	case err == nil:
		_, err = j.feed.Write(append(line, '\n'))
		j.seq++
	}
	if guestapi.IsDiskFull(err) {
		err = guestapi.ErrDiskFull
	}
	if err != nil {
		j.fail(err)
	}
}

func (j *journal) finish(end sandbox.Event) {
	j.add(end)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.ended = true
	j.feed.end()
}
