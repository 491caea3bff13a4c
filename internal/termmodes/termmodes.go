// Package termmodes follows the modes that a program sets in its terminal, such as the alternate screen,
// mouse reports and the keyboard's protocol. With them the guest sets up a terminal that attaches
// later, and the client leaves the user's terminal as it found it.
package termmodes

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// defaults has the DEC private modes that are followed, and whether each is set in a new terminal.
var defaults = map[int]bool{
	ansi.ModeCursorKeys.Mode():          false,
	ansi.ModeAutoWrap.Mode():            true,
	ansi.ModeTextCursorEnable.Mode():    true,
	ansi.ModeMouseNormal.Mode():         false,
	ansi.ModeMouseButtonEvent.Mode():    false,
	ansi.ModeMouseAnyEvent.Mode():       false,
	ansi.ModeFocusEvent.Mode():          false,
	ansi.ModeMouseExtSgr.Mode():         false,
	ansi.ModeMouseExtSgrPixel.Mode():    false,
	ansi.ModeAltScreenSaveCursor.Mode(): false,
	ansi.ModeBracketedPaste.Mode():      false,
	ansi.ModeSynchronizedOutput.Mode():  false,
	ansi.ModeLightDark.Mode():           false,
}

// maxKeyboardFlags bounds the stack of keyboard flags, as terminals do.
const maxKeyboardFlags = 16

// Tracker is written a program's output. It is not safe for concurrent use.
type Tracker struct {
	parser *ansi.Parser
	// changed has the modes that differ from their defaults.
	changed map[int]bool
	// keyboardFlags is the stack of the kitty keyboard protocol, and otherKeys is xterm's modifyOtherKeys.
	keyboardFlags []int
	otherKeys     int
}

// NewTracker returns the tracker of a terminal in which nothing is set.
func NewTracker() *Tracker {
	t := &Tracker{parser: ansi.NewParser(), changed: map[int]bool{}}
	t.parser.SetHandler(ansi.Handler{HandleCsi: t.observe})
	return t
}

// Write never fails. A sequence may be split between two writes.
func (t *Tracker) Write(p []byte) (int, error) {
	for _, b := range p {
		t.parser.Advance(b)
	}
	return len(p), nil
}

func (t *Tracker) observe(command ansi.Cmd, params ansi.Params) {
	first, _, _ := params.Param(0, 0)
	switch string([]byte{command.Prefix(), command.Final()}) {
	case "?h":
		params.ForEach(0, func(_, mode int, _ bool) { t.setMode(mode, true) })
	case "?l":
		params.ForEach(0, func(_, mode int, _ bool) { t.setMode(mode, false) })
	case ">u":
		if len(t.keyboardFlags) < maxKeyboardFlags {
			t.keyboardFlags = append(t.keyboardFlags, first)
		}
	case "<u":
		popped := min(max(first, 1), len(t.keyboardFlags))
		t.keyboardFlags = t.keyboardFlags[:len(t.keyboardFlags)-popped]
	case ">m":
		const modifyOtherKeys = 4
		if first == modifyOtherKeys {
			t.otherKeys, _, _ = params.Param(1, 0)
		}
	}
}

func (t *Tracker) setMode(mode int, isSet bool) {
	if byDefault, isFollowed := defaults[mode]; isFollowed && isSet != byDefault {
		t.changed[mode] = isSet
	} else {
		delete(t.changed, mode)
	}
}

func (t *Tracker) onAltScreen() bool { return t.changed[ansi.ModeAltScreenSaveCursor.Mode()] }

// IsInline reports whether the program still has modes set and draws on the main screen, anywhere on which it may
// have left the cursor.
func (t *Tracker) IsInline() bool { return len(t.changed) > 0 && !t.onAltScreen() }

// Redo returns what gives a new terminal the modes.
func (t *Tracker) Redo() string {
	var text strings.Builder
	for _, mode := range slices.Sorted(maps.Keys(t.changed)) {
		text.WriteString(modeSequence(mode, t.changed[mode]))
	}
	for _, flags := range t.keyboardFlags {
		text.WriteString(ansi.PushKittyKeyboard(flags))
	}
	if t.otherKeys != 0 {
		fmt.Fprintf(&text, "\x1b[>4;%dm", t.otherKeys)
	}
	return text.String()
}

// Undo returns what takes the modes out of a terminal that has them.
func (t *Tracker) Undo() string {
	// Each of the two screens has its own stack of keyboard flags, so they are popped on both.
	var popFlags string
	if len(t.keyboardFlags) > 0 {
		popFlags = ansi.PopKittyKeyboard(len(t.keyboardFlags))
	}
	var text strings.Builder
	text.WriteString(ansi.ResetStyle + popFlags)
	for _, mode := range slices.Sorted(maps.Keys(t.changed)) {
		text.WriteString(modeSequence(mode, defaults[mode]))
	}
	if t.onAltScreen() {
		text.WriteString(popFlags)
	}
	if t.otherKeys != 0 {
		text.WriteString(ansi.ResetModifyOtherKeys)
	}
	return text.String()
}

func modeSequence(mode int, isSet bool) string {
	if isSet {
		return ansi.SetMode(ansi.DECMode(mode))
	}
	return ansi.ResetMode(ansi.DECMode(mode))
}
