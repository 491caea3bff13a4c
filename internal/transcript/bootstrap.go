package transcript

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/respawn/respawn/sandbox"
)

// Marker starts a bootstrap prompt.
const Marker = "<<RESUMED CONVERSATION>>"

// These are the caps on a bootstrap prompt, in characters. Text that a user wrote into a fork does not count.
const (
	MaxTotal   = 60_000
	MaxMessage = 8_000
	MaxTool    = 2_000
)

const (
	opening = Marker + "\nYou are continuing a conversation. Your own record of the part below is not available, " +
		"so here is its transcript. It has already happened: do not answer it or do it again.\n\n"
	closing      = "<<END OF TRANSCRIPT>>\nThe user's next message follows.\n"
	omissionNote = "[Some of the conversation is left out here.]\n\n"
	// cutNote follows a text that has lost its end.
	cutNote = " [cut]"
)

// maxPromptBlock is the most characters that [formatEvent] makes of a prompt that was not edited.
const maxPromptBlock = len("[User]\n") + MaxMessage + len(cutNote) + len("\n\n")

// Bootstrap returns a prompt that tells an agent the turns from first to last. It keeps the newest
// that fit, the first prompt of all, which usually states the task, and the turns that were edited.
// It reads only those.
func Bootstrap(first, last int, edited []int, read func(turn int) (sandbox.Turn, error)) (string, error) {
	builder := bootstrapBuilder{room: MaxTotal - utf8.RuneCountInString(opening+closing+omissionNote)}
	if first == 1 {
		builder.room -= maxPromptBlock // The first prompt is always kept, so its room is set aside.
	}
	for number := last; number >= first; number-- {
		if builder.isFull() && number != 1 && !slices.Contains(edited, number) {
			builder.omit()
			continue
		}
		turn, err := read(number)
		if err != nil {
			return "", err
		}
		builder.addTurn(number, turn.Events)
	}
	slices.Reverse(builder.newestFirst)
	return opening + strings.Join(builder.newestFirst, "") + closing, nil
}

// bootstrapBuilder gathers the blocks of a bootstrap prompt, from the end of the conversation backwards.
type bootstrapBuilder struct {
	newestFirst []string
	// room is how many more characters fit. It is negative from the first block that did not.
	room int
	// inGap says that the last block was left out, so that one note stands for a whole run of them.
	inGap bool
}

func (b *bootstrapBuilder) isFull() bool { return b.room < 0 }

func (b *bootstrapBuilder) addTurn(number int, events []sandbox.Event) {
	for _, event := range slices.Backward(events) {
		for _, file := range slices.Backward(event.Files) {
			b.keepIfRoom(formatExcerpt(file))
		}
		block := formatEvent(event)
		isFirstPrompt := number == 1 && event.Kind == sandbox.EventPrompt
		if block != "" && (event.Edited || isFirstPrompt) {
			b.keep(block)
		} else {
			b.keepIfRoom(block)
		}
	}
}

func (b *bootstrapBuilder) keepIfRoom(block string) {
	if block == "" {
		return
	}
	b.room -= utf8.RuneCountInString(block)
	if b.isFull() {
		b.omit()
	} else {
		b.keep(block)
	}
}

func (b *bootstrapBuilder) keep(block string) {
	b.newestFirst = append(b.newestFirst, block)
	b.inGap = false
}

func (b *bootstrapBuilder) omit() {
	if !b.inGap {
		b.newestFirst = append(b.newestFirst, omissionNote)
	}
	b.inGap = true
}

// formatEvent returns an event's block in a bootstrap prompt, or "" if it has none.
func formatEvent(event sandbox.Event) string {
	switch event.Kind {
	case sandbox.EventPrompt, sandbox.EventSteer:
		// The files come first, so that the cut of a long prompt leaves their names.
		return formatBlock("User", listFiles(event.Files)+strings.TrimPrefix(event.Text, Marker), MaxMessage, event.Edited)
	case sandbox.EventMessage:
		return formatBlock("Agent", event.Text, MaxMessage, event.Edited)
	case sandbox.EventTool:
		label := "Tool call"
		if event.Tool.Status != "" {
			label += ": " + string(event.Tool.Status)
		}
		return formatBlock(label, toolText(event.Tool), MaxTool, event.Edited)
	case sandbox.EventEnd:
		if event.StopReason != sandbox.EndTurn {
			return fmt.Sprintf("[The turn ended early: %s]\n\n", event.StopReason)
		}
	case sandbox.EventThought, sandbox.EventPlan:
	}
	return ""
}

// listFiles names a prompt's files, and says where the agent can look at them again.
func listFiles(files []sandbox.FileInfo) string {
	var list strings.Builder
	for _, file := range files {
		if file.Path == "" {
			fmt.Fprintf(&list, "[Attached: %s]\n", file)
		} else {
			fmt.Fprintf(&list, "[Attached: %s. It was saved as %q; open that if you need it.]\n", file, file.Path)
		}
	}
	return list.String()
}

// formatExcerpt returns the block of a text file, and "" for an image.
func formatExcerpt(file sandbox.FileInfo) string {
	text := file.Excerpt
	if text != "" && len(text) < file.Bytes {
		text += cutNote
	}
	return formatBlock(fmt.Sprintf("The attached file %q", file.Name), text, MaxMessage, false)
}

// formatBlock returns "" for a blank text. It cuts a text at limit characters, unless a user has edited it.
func formatBlock(label, text string, limit int, edited bool) string {
	if strings.TrimSpace(text) == "" {
		return ""
	}
	if !edited {
		if start, wasCut := truncate(text, limit); wasCut {
			text = start + cutNote
		}
	}
	return "[" + label + "]\n" + text + "\n\n"
}

// toolText returns the title, input and output of a call, each on lines of its own.
func toolText(call sandbox.ToolCall) string {
	parts := []string{call.Title, call.Input, call.Output}
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	return strings.Join(parts, "\n")
}

// truncate returns the first limit characters of a text, and reports whether it had more.
func truncate(text string, limit int) (start string, wasCut bool) {
	count := 0
	for offset := range text {
		if count == limit {
			return text[:offset], true
		}
		count++
	}
	return text, false
}
