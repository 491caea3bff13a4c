package chat

import (
	"cmp"
	"io"
	"regexp"
	"unicode"

	tea "charm.land/bubbletea/v2"
)

// A terminal sends Esc as the byte that also starts the code of an arrow, or of a key with Alt. So Esc and a key that
// arrive together, from a fast typist or over a slow link, look like something else. This file takes them apart.

// keyboard is the terminal's input, with each Esc that would swallow the text after it replaced by [escapeAlias].
type keyboard struct{ terminal io.Reader }

// The alias is a key that is one byte long, as Esc is, and that has no other use here.
const (
	escapeAlias     = `ctrl+\`
	escapeAliasByte = 0x1c
)

// falseSequence matches an Esc that starts the code of no key. With P, X, ], ^ or _ it would be read as the start of
// an answer from the terminal, of a kind that chat never asks for.
var falseSequence = regexp.MustCompile(`\x1b([PX\]^_]|O[^A-Z0-9])`)

func (k keyboard) Read(p []byte) (int, error) {
	n, err := k.terminal.Read(p)
	for _, match := range falseSequence.FindAllIndex(p[:n], -1) {
		p[match[0]] = escapeAliasByte
	}
	return n, err
}

// withoutAlt returns the key that was typed after Esc, given the two as one key with Alt.
func withoutAlt(pressed tea.KeyPressMsg) tea.KeyPressMsg {
	pressed.Mod &^= tea.ModAlt
	if !pressed.Mod.Contains(tea.ModCtrl) && unicode.IsPrint(pressed.Code) {
		pressed.Text = string(cmp.Or(pressed.ShiftedCode, pressed.Code))
	}
	return pressed
}
