// Package portable moves a session of Claude Code or Codex between machines. The client and the server share it,
// for import and export alike: one side opens a [Session] and writes it as a bundle, and the other unpacks that
// and installs it at a [Place]. Neither trusts what it gets.
package portable

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/internal/agents/sessionlog"
	"github.com/respawn/respawn/sandbox"
)

// Session is a session file that has at least one turn.
type Session struct {
	File  string
	Agent sandbox.AgentName
	// ID is a UUID, so it is safe in a path and in a command.
	ID string
	// Folder is where the agent worked, as the file has it.
	Folder    string
	StartedAt time.Time
}

// Open finds out what a file is from its first lines. It refuses any but a session that can be moved.
func Open(file string) (Session, error) { return openAs(file, file) }

// openAs calls the file by name in its errors.
func openAs(file, name string) (Session, error) {
	session := Session{File: file}
	err := checkFile(file)
	if err == nil {
		err = session.identify()
	}
	if pathErr, isPathErr := errors.AsType[*fs.PathError](err); isPathErr {
		return Session{}, sandbox.CodeInvalid.Errorf("%s cannot be read: %v", name, pathErr.Err)
	}
	if err != nil {
		return Session{}, sandbox.CodeInvalid.Errorf("%s %v", name, err)
	}
	return session, nil
}

// IsSessionIn reports whether a file is a session with turns that ran in a folder. It may yet be one that [Open]
// refuses: a caller that looks for the newest session should hear why, and not be given an older one.
func IsSessionIn(file, folder string) bool {
	session := Session{File: file}
	err := session.identify()
	return session.Folder == folder && !errors.Is(err, errNoSession) && !errors.Is(err, errNoTurns)
}

// These are the ends of sentences that start with a file's name.
var (
	errNoSession = errors.New("is not a session file of Claude Code or Codex: " +
		"those are ~/.claude/projects/FOLDER/ID.jsonl and ~/.codex/sessions/DATE/rollout-*.jsonl")
	errNoTurns   = errors.New("has no turns")
	errPrivate   = errors.New("holds a login or typed history, which never leaves this machine")
	errIrregular = errors.New("is not a regular file")
	errEmpty     = errors.New("is empty")
	errGemini    = errors.New("is Gemini's, and only sessions of Claude Code and Codex can be moved")
	errNoUUID    = errors.New("has an id that is not a UUID")
	errPartial   = errors.New("is a Codex fork whose earlier turns are in another file, and cannot be moved without it")
	errTooLarge  = errors.New("is over the limit of " + sandbox.Size(sandbox.MaxSessionBytes).String())
	errLongLine  = errors.New("has a line over the limit of " + sandbox.Size(maxLineBytes).String())
)

func checkFile(file string) error {
	info, err := os.Stat(file)
	switch {
	case err != nil:
		return err
	case agents.IsPrivate(filepath.ToSlash(file)):
		return errPrivate
	case !info.Mode().IsRegular():
		return errIrregular
	case info.Size() == 0:
		return errEmpty
	case info.Size() > sandbox.MaxSessionBytes:
		return errTooLarge
	}
	return nil
}

// errEnough ends the reading of a file early.
var errEnough = errors.New("no more lines are needed")

// identify takes the file for that of the first agent whose parser finds a turn in it.
func (s *Session) identify() error {
	parsers := map[sandbox.AgentName]sessionlog.Parser{}
	for _, agent := range []sandbox.AgentName{sandbox.Claude, sandbox.Codex, sandbox.Gemini} {
		parsers[agent] = sessionlog.NewParser(agent)
	}
	verdict := errNoSession
	isPartial := false
	_, err := eachLine(s.File, func(line []byte) error {
		s.Folder = cmp.Or(s.Folder, gjson.GetBytes(line, "cwd").Str, gjson.GetBytes(line, "payload.cwd").Str)
		isPartial = isPartial || gjson.GetBytes(line, "payload.history_base").IsObject()
		for agent, parser := range parsers {
			events := parser.Parse(line)
			if parser.SessionID() == "" {
				continue
			}
			verdict = errNoTurns
			if len(events) > 0 {
				s.Agent, s.ID, s.StartedAt = agent, parser.SessionID(), timeOf(line)
				return errEnough
			}
		}
		return nil
	})
	switch {
	case err == nil:
		return verdict
	case !errors.Is(err, errEnough):
		return err
	case s.Agent == sandbox.Gemini:
		return errGemini
	case isPartial:
		return errPartial
	}
	// Parse also takes other spellings, such as that of a URN.
	if id, err := uuid.Parse(s.ID); err != nil || id.String() != s.ID {
		return errNoUUID
	}
	return nil
}

// timeOf returns the zero time for a line that has none.
func timeOf(line []byte) time.Time { return gjson.GetBytes(line, "timestamp").Time().UTC() }

// maxLineBytes bounds the memory that reading a session takes.
const maxLineBytes = sandbox.MaxACPMessageBytes

// eachLine visits the lines of a file that are JSON objects with one meaning, and returns how many others there are,
// such as a last line that was cut short.
func eachLine(file string, visit func(line []byte) error) (skipped int, err error) {
	content, err := os.Open(file)
	if err != nil {
		return 0, err
	}
	defer content.Close()
	lines := bufio.NewScanner(content)
	lines.Buffer(nil, maxLineBytes)
	for lines.Scan() {
		const byteOrderMark = "\uFEFF"
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte(byteOrderMark)))
		switch {
		case len(line) == 0:
		case line[0] != '{' || !json.Valid(line) || isAmbiguous(line):
			skipped++
		default:
			if err := visit(line); err != nil {
				return skipped, err
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return skipped, errLongLine
	}
	return skipped, lines.Err()
}

// isAmbiguous reports whether an agent could find something else in a line than the filters of this package do.
// They act on the first of two equal keys, and JavaScript on the last. Some readers also end a line at a lone CR.
func isAmbiguous(line []byte) bool {
	object := gjson.ParseBytes(line)
	return bytes.ContainsRune(line, '\r') || repeatsKey(object) || repeatsKey(object.Get("payload"))
}

// repeatsKey compares keys with their escapes undone.
func repeatsKey(object gjson.Result) bool {
	if !object.IsObject() {
		return false
	}
	seen := map[string]bool{}
	for key := range object.ForEach {
		if seen[key.Str] {
			return true
		}
		seen[key.Str] = true
	}
	return false
}

// EachEvent visits the events of all turns, each with the time of its line, or the zero time. Every turn ends with
// a [sandbox.EventEnd]. It returns how many lines were damaged.
func (s Session) EachEvent(visit func(sandbox.Event, time.Time) error) (damaged int, err error) {
	parser := sessionlog.NewParser(s.Agent)
	last := sandbox.EventEnd
	visitAll := func(events []sandbox.Event, at time.Time) error {
		for _, event := range events {
			last = event.Kind
			if err := visit(event, at); err != nil {
				return err
			}
		}
		return nil
	}
	damaged, err = s.eachLine(s.File, func(line []byte) error { return visitAll(parser.Parse(line), timeOf(line)) })
	if err != nil {
		return damaged, err
	}
	if err := visitAll(parser.Settle(), time.Time{}); err != nil || last == sandbox.EventEnd {
		return damaged, err
	}
	end := sandbox.Event{Kind: sandbox.EventEnd, StopReason: sandbox.EndTurn}
	if last != sandbox.EventMessage {
		end.StopReason, end.Text = sandbox.Interrupted, "the session file ends in the middle of the turn"
	}
	return damaged, visit(end, time.Time{})
}

// eachLine reads one of the session's files. A line that is too long is an error that no retry mends.
func (s Session) eachLine(file string, visit func(line []byte) error) (int, error) {
	skipped, err := eachLine(file, visit)
	if errors.Is(err, errLongLine) {
		err = sandbox.CodeInvalid.Errorf("session %s %v", s.ID, err)
	}
	return skipped, err
}
