package guest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"sync"
	"unicode/utf8"

	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/internal/transcript/mask"
	"github.com/respawn/respawn/sandbox"
)

// These bound one event, as they do one that is imported.
const (
	maxTextBytes      = transcript.MaxTextBytes
	maxToolFieldBytes = transcript.MaxToolFieldBytes
	maxLabelBytes     = transcript.MaxLabelBytes
	maxPlanItems      = transcript.MaxPlanItems
)

// journal turns an agent's updates into masked events, a line of JSON each.
type journal struct {
	feed    *feed
	secrets *secrets
	// failTurn ends the turn when its events can no longer be kept.
	failTurn func(error)

	// mu guards the fields below. The methods whose names start with "write" need their caller to hold it.
	mu      sync.Mutex
	lastSeq int
	ended   bool
	// masker holds back text that may be the start of a secret, and textKind is the kind of that text.
	masker   mask.Stream
	textKind sandbox.EventKind
	// toolOutput has what each running command has printed, by the id of its tool call.
	toolOutput map[string][]byte
}

func newJournal(feed *feed, secrets *secrets, failTurn func(error)) *journal {
	return &journal{feed: feed, secrets: secrets, failTurn: failTurn, toolOutput: map[string][]byte{}}
}

func (j *journal) addUpdate(update acp.Update) {
	switch update.Kind { //nolint:exhaustive // the rest are not part of a transcript
	case acp.AgentMessage:
		j.addText(sandbox.EventMessage, update.Text())
	case acp.AgentThought:
		j.addText(sandbox.EventThought, update.Text())
	case acp.ToolCall, acp.ToolUpdate:
		j.addToolCall(update)
	case acp.Plan:
		j.addPlan(update.PlanItems())
	}
}

// addWhole takes an event that was read from a session file.
func (j *journal) addWhole(event sandbox.Event) {
	switch event.Kind {
	case sandbox.EventTool:
		j.addEvent(sandbox.Event{Kind: sandbox.EventTool, Tool: j.maskToolCall(event.Tool)})
	case sandbox.EventPlan:
		j.addPlan(event.Plan)
	case sandbox.EventMessage, sandbox.EventThought:
		j.addText(event.Kind, event.Text)
		j.flushText()
	default:
		j.addEvent(sandbox.Event{Kind: event.Kind, Text: j.secrets.maskAndTruncate(event.Text, maxTextBytes)})
	}
}

func (j *journal) addPlan(items []sandbox.PlanItem) {
	event := sandbox.Event{Kind: sandbox.EventPlan}
	for _, item := range firstN(items, maxPlanItems) {
		item.Content = j.secrets.maskAndTruncate(item.Content, maxLabelBytes)
		event.Plan = append(event.Plan, item)
	}
	j.addEvent(event)
}

func (j *journal) addToolCall(update acp.Update) {
	call := j.maskToolCall(j.collectToolOutput(update))
	hasOnlyID := call == sandbox.ToolCall{ID: call.ID}
	if !hasOnlyID {
		j.addEvent(sandbox.Event{Kind: sandbox.EventTool, Tool: call})
	}
}

// collectToolOutput returns an update's tool call. Output that comes piece by piece is kept, and
// given with the update that ends the call.
func (j *journal) collectToolOutput(update acp.Update) sandbox.ToolCall {
	j.mu.Lock()
	defer j.mu.Unlock()
	call := update.Tool()
	piece := update.Meta.TerminalOutputDelta.Data
	// More is kept than is shown, so that a secret is whole when it is masked.
	if piece != "" && len(j.toolOutput[call.ID]) < 2*maxToolFieldBytes {
		j.toolOutput[call.ID] = append(j.toolOutput[call.ID], piece...)
	}
	if toolHasEnded(call.Status) {
		call.Output = cmp.Or(string(j.toolOutput[call.ID]), call.Output)
		delete(j.toolOutput, call.ID)
	}
	return call
}

func (j *journal) maskToolCall(call sandbox.ToolCall) sandbox.ToolCall {
	call.ID = j.secrets.maskAndTruncate(call.ID, maxLabelBytes)
	call.Kind = j.secrets.maskAndTruncate(call.Kind, maxLabelBytes)
	call.Title = j.secrets.maskAndTruncate(call.Title, maxLabelBytes)
	call.Input = j.secrets.maskAndTruncate(call.Input, maxToolFieldBytes)
	call.Output = j.secrets.maskAndTruncate(call.Output, maxToolFieldBytes)
	call.Edit = j.maskEdit(call.Edit)
	return call
}

// maskEdit drops an edit that is too large, since a part of one would mislead.
func (j *journal) maskEdit(edit sandbox.Edit) sandbox.Edit {
	if max(len(edit.Old), len(edit.New)) > maxToolFieldBytes {
		return sandbox.Edit{}
	}
	return sandbox.Edit{
		Path: j.secrets.maskAndTruncate(edit.Path, maxLabelBytes),
		Old:  j.secrets.maskAndTruncate(edit.Old, maxToolFieldBytes),
		New:  j.secrets.maskAndTruncate(edit.New, maxToolFieldBytes),
	}
}

// addText takes the next piece of a message or a thought. A secret may be split between two pieces.
func (j *journal) addText(kind sandbox.EventKind, text string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if kind != j.textKind {
		j.writeText(j.masker.Flush())
		j.textKind = kind
	}
	j.writeText(j.masker.Push(j.secrets.masks(), []byte(text)))
}

// flushText is for text that is known to be whole.
func (j *journal) flushText() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.writeText(j.masker.Flush())
}

// addEvent adds an event after any text that was held back.
func (j *journal) addEvent(event sandbox.Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.writeText(j.masker.Flush())
	event.Text = j.secrets.masks().String(event.Text)
	j.writeEvent(event)
}

// finish adds the turn's last event. Any that come after it are dropped.
func (j *journal) finish(end sandbox.Event) {
	j.addEvent(end)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.ended = true
	j.feed.end()
}

// writeText splits long text into several events, between characters.
func (j *journal) writeText(text []byte) {
	for len(text) > 0 {
		n := min(len(text), maxTextBytes)
		for n < len(text) && !utf8.RuneStart(text[n]) {
			n++
		}
		j.writeEvent(sandbox.Event{Kind: j.textKind, Text: string(text[:n])})
		text = text[n:]
	}
}

func (j *journal) writeEvent(event sandbox.Event) {
	if j.ended {
		return
	}
	err := j.writeLine(event)
	switch {
	case guestapi.IsDiskFull(err):
		j.failTurn(guestapi.ErrDiskFull)
	case err != nil:
		j.failTurn(err)
	}
}

func (j *journal) writeLine(event sandbox.Event) error {
	event.Seq = j.lastSeq + 1
	line, err := json.Marshal(event)
	if err != nil {
		return err
	}
	if event.Kind != sandbox.EventEnd && j.feed.written()+int64(len(line)) > sandbox.MaxTurnBytes {
		return fmt.Errorf("the agent said more in one turn than the limit of %s", sandbox.Size(sandbox.MaxTurnBytes))
	}
	j.lastSeq++ // readers get the line even if the disk does not take it
	_, err = j.feed.Write(append(line, '\n'))
	return err
}
