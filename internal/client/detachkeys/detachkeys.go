// Package detachkeys finds, in what is typed, the keys that leave an attached terminal. It is part of the client.
package detachkeys

import (
	"bytes"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/moby/term"

	"github.com/respawn/respawn/sandbox"
)

// Sequence has the byte that each key sends in a plain terminal.
type Sequence []byte

// Parse reads keys as docker's --detach-keys does, such as "ctrl-p,ctrl-q".
func Parse(keys string) (Sequence, error) {
	sequence, err := term.ToBytes(keys)
	if err != nil {
		return nil, sandbox.CodeInvalid.Errorf(
			"%.40q is not a list of keys: write one such as ctrl-] or ctrl-p,ctrl-q", keys)
	}
	return sequence, nil
}

// Reader returns what is typed, and ends where the sequence begins. Keys that only begin it are passed on late.
func (s Sequence) Reader(typed io.Reader) io.Reader { return &reader{sequence: s, typed: typed} }

type reader struct {
	sequence Sequence
	typed    io.Reader
	// matched is how many keys of the sequence have come, and held is all that was typed since the first.
	matched int
	held    []byte
	ready   bytes.Buffer
	err     error
}

// keystroke matches one byte, or one key as the kitty protocol or xterm's modifyOtherKeys report it.
var keystroke = regexp.MustCompile(`\x1b\[[0-9:;]+[u~]|(?s:.)`)

func (r *reader) Read(p []byte) (int, error) {
	for r.ready.Len() == 0 && r.err == nil {
		var n int
		n, r.err = r.typed.Read(p)
		for _, key := range keystroke.FindAll(p[:n], -1) {
			r.take(key)
			if r.matched == len(r.sequence) {
				r.err = io.EOF
				break
			}
		}
	}
	if r.ready.Len() == 0 {
		return 0, r.err
	}
	return r.ready.Read(p)
}

func (r *reader) take(key []byte) {
	plain, isPress := plainByte(key)
	if isPress && plain != int(r.sequence[r.matched]) {
		r.ready.Write(r.held)
		r.held = nil
		r.matched = 0
	}
	if isPress && plain == int(r.sequence[r.matched]) {
		r.matched++
	}
	if r.matched > 0 {
		r.held = append(r.held, key...)
	} else {
		r.ready.Write(key)
	}
}

var (
	kittyKey = regexp.MustCompile(`^\x1b\[(?P<code>\d+)[\d:]*(?:;(?P<modifiers>\d+)(?::(?P<event>\d))?[\d:;]*)?u$`)
	xtermKey = regexp.MustCompile(`^\x1b\[27;(?P<modifiers>\d+);(?P<code>\d+)~$`)
)

const (
	// otherKey stands for a key that no sequence can have.
	otherKey = -1

	releaseEvent = "3"
	// These are bits of a key's modifiers, which are reported plus one. The locks are Caps Lock and Num Lock.
	ctrl  = 4
	locks = 64 | 128
)

// plainByte returns what a key sends in a plain terminal, and whether it was pressed and not released.
func plainByte(key []byte) (plain int, isPress bool) {
	if len(key) == 1 {
		return int(key[0]), true
	}
	pattern := kittyKey
	if xtermKey.Match(key) {
		pattern = xtermKey
	}
	fields := strings.Split(pattern.ReplaceAllString(string(key), "$code,$modifiers,$event"), ",")
	if len(fields) != 3 {
		return otherKey, true
	}
	code, _ := strconv.Atoi(fields[0])     // the patterns let only digits through
	reported, _ := strconv.Atoi(fields[1]) // a key with no modifiers may leave them out
	isPress = fields[2] != releaseEvent
	switch max(reported-1, 0) &^ locks {
	case 0:
		return code, isPress
	case ctrl:
		if '@' <= code && code <= 'z' {
			return code & 0x1f, isPress
		}
	}
	return otherKey, isPress
}
