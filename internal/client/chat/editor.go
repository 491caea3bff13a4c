package chat

import (
	"math"
	"strings"

	"charm.land/bubbles/v2/key"
	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
)

// editor is the message that is being typed. It adds history, completion and chat's own keys to a text area.
type editor struct {
	area   textarea.Model
	pastes pastes
	// prompt is "" until the conversation is known.
	prompt string

	// history has earlier messages as the editor shows them, the newest last.
	history []string
	// recalled counts back to the one that is shown. At 0 none is, and otherwise draft has what was being typed.
	recalled int
	draft    string
}

type inputKind int

const (
	inputMessage     inputKind = iota // Enter
	inputEscape                       // Esc
	inputInterrupt                    // Ctrl-C
	inputClearScreen                  // Ctrl-L
	inputEnd                          // Ctrl-D
	inputCompletions                  // Tab, when several commands fit
)

// input is what the user does that the editor does not deal with itself.
type input struct {
	kind inputKind
	// text is a message, or the commands that fit.
	text string
	// shown is a message as the editor showed it, with a label for each long paste.
	shown string
}

// maxEditorRows is the height past which a message scrolls within the editor.
const maxEditorRows = 10

// altKeys have Alt, and a meaning of their own once there is a text to edit. Any other is Esc and then that key.
var altKeys = key.NewBinding(key.WithKeys(
	"alt+enter", "alt+b", "alt+f", "alt+d", "alt+left", "alt+right", "alt+backspace", "alt+delete",
))

func newEditor(history []string) *editor {
	area := textarea.New()
	area.ShowLineNumbers = false
	area.DynamicHeight = true
	area.MaxWidth = 0
	area.MaxContentHeight = math.MaxInt // Without this, the editor's height would limit the message's.
	area.SetStyles(textarea.Styles{Focused: textarea.StyleState{Selection: lipgloss.NewStyle().Reverse(true)}})
	area.SetVirtualCursor(false)
	area.KeyMap.InsertNewline.SetKeys("ctrl+j", "alt+enter", "shift+enter")
	area.KeyMap.Paste.SetEnabled(false) // The terminal pastes, also over ssh.
	area.KeyMap.CopySelection.SetEnabled(false)
	area.Focus()

	e := &editor{area: area}
	for _, message := range history {
		e.history = append(e.history, e.pastes.add(message))
	}
	return e
}

// frame lays the editor out for a screen of a size.
func (e *editor) frame(columns, rows int) frame {
	prompt := e.prompt
	if excess := len(prompt) - columns/2; excess > 0 {
		prompt = ansi.TruncateLeft(prompt, excess, "…")
	}
	e.area.SetPromptFunc(ansi.StringWidth(prompt), func(row textarea.PromptInfo) string {
		if row.LineNumber == 0 {
			return prompt
		}
		return ""
	})
	e.area.MaxHeight = max(1, min(maxEditorRows, rows/2))
	e.area.SetWidth(columns - 1) // Terminals differ in what they do once the last column is written.
	e.edit(nil)

	view := strings.Split(e.area.View(), "\n")
	cursor := e.area.Cursor()
	f := frame{cursorRow: min(cursor.Y, len(view)-1), cursorColumn: cursor.X}
	for i, row := range view {
		// The text area pads its rows, and a terminal that narrows would wrap the padding too.
		width := ansi.StringWidth(strings.TrimRight(ansi.Strip(row), " "))
		if i == f.cursorRow {
			width = max(width, f.cursorColumn)
		}
		f.rows = append(f.rows, ansi.Truncate(row, width, ""))
	}
	return f
}

// edit hands a message to the text area. With nil, that only scrolls to its cursor.
func (e *editor) edit(msg tea.Msg) {
	e.area, _ = e.area.Update(msg) // Its commands are for the clipboard and a drawn cursor, which are both off.
}

// handle takes a key or a paste, and returns what the chat must act on.
func (e *editor) handle(event uv.Event) []input {
	switch event := event.(type) {
	case uv.PasteEvent:
		e.edit(tea.PasteMsg{Content: e.pastes.add(event.Content)})
	case uv.KeyPressEvent:
		pressed := tea.KeyPressMsg(event)
		if pressed.Mod.Contains(tea.ModAlt) && (e.isEmpty() || !key.Matches(pressed, altKeys)) {
			return append([]input{{kind: inputEscape}}, e.press(withoutAlt(pressed))...)
		}
		return e.press(pressed)
	}
	return nil
}

func (e *editor) press(pressed tea.KeyPressMsg) []input {
	switch name := pressed.String(); {
	case name == "enter":
		return e.enter()
	case name == "tab":
		return e.complete()
	case name == "esc" || name == escapeAlias:
		return []input{{kind: inputEscape}}
	case name == "ctrl+c":
		e.clear()
		return []input{{kind: inputInterrupt}}
	case name == "ctrl+l":
		return []input{{kind: inputClearScreen}}
	case name == "ctrl+d" && e.isEmpty():
		return []input{{kind: inputEnd}}
	case key.Matches(pressed, e.area.KeyMap.LinePrevious) && e.isOnFirstRow():
		e.recall(e.recalled + 1)
	case key.Matches(pressed, e.area.KeyMap.LineNext) && e.isOnLastRow():
		e.recall(e.recalled - 1)
	default:
		e.edit(pressed)
	}
	return nil
}

// enter sends the message or, after a backslash, starts a new line in its place.
func (e *editor) enter() []input {
	shown := e.area.Value()
	line := []rune(strings.Split(shown, "\n")[e.area.Line()])
	if strings.HasSuffix(string(line[:e.area.Column()]), `\`) {
		e.edit(tea.KeyPressMsg{Code: tea.KeyBackspace})
		e.edit(tea.PasteMsg{Content: "\n"})
		return nil
	}
	isRepeat := len(e.history) > 0 && e.history[len(e.history)-1] == shown
	if strings.TrimSpace(shown) != "" && !isRepeat {
		e.history = append(e.history, shown)
	}
	e.clear()
	return []input{{kind: inputMessage, text: e.pastes.expand(shown), shown: shown}}
}

func (e *editor) clear() {
	e.recalled = 0
	e.area.Reset()
}

func (e *editor) isEmpty() bool { return e.area.Value() == "" }

func (e *editor) isOnFirstRow() bool { return e.area.Line() == 0 && e.area.LineInfo().RowOffset == 0 }

func (e *editor) isOnLastRow() bool {
	line := e.area.LineInfo()
	return e.area.Line() == e.area.LineCount()-1 && line.RowOffset == line.Height-1
}

// recall shows the message that is so many back in the history, or for 0 the draft.
func (e *editor) recall(back int) {
	if back < 0 || back > len(e.history) {
		return
	}
	if e.recalled == 0 {
		e.draft = e.area.Value()
	}
	e.recalled = back
	if back == 0 {
		e.area.SetValue(e.draft)
	} else {
		e.area.SetValue(e.history[len(e.history)-back])
	}
}

// complete finishes a command, or lists those that it could be.
func (e *editor) complete() []input {
	typed := e.area.Value()
	var matches []string
	for _, command := range commands {
		if typed != "" && strings.HasPrefix("/"+command.Name, typed) {
			matches = append(matches, "/"+command.Name)
		}
	}
	switch len(matches) {
	case 0:
		return nil
	case 1:
		e.area.SetValue(matches[0] + " ")
		return nil
	default:
		return []input{{kind: inputCompletions, text: strings.Join(matches, "  ")}}
	}
}
