package sessionlog

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/respawn/respawn/sandbox"
)

// Follower reads what an agent adds to its session files while it runs. It is not safe for concurrent use.
type Follower struct {
	agent sandbox.AgentName
	home  string
	files map[string]*followedFile
	// newest is the latest time that any line has borne.
	newest time.Time
}

// News is an event, and the session that it belongs to.
type News struct {
	sandbox.Event
	SessionID string
	// Cleared says that the session began empty while it was followed, as after /clear.
	Cleared bool
}

type followedFile struct {
	parser Parser
	// skipThrough is the size that the file had when the following began. Its lines up to there are no news.
	skipThrough int64
	// offset is where the next line starts, and size is how long the file was when it was last read.
	offset, size int64
	// copiedBefore tells the lines that a branch has copied from its parent, which keep their times.
	copiedBefore time.Time
	isBranch     bool
	// isForeign says that a program began the session, as when one of the agent's tools runs the agent's own CLI.
	isForeign bool
}

// Follow returns a follower of the files in an agent's state folder, to which all that they hold now is old.
func Follow(agent sandbox.AgentName, home string) *Follower {
	f := &Follower{agent: agent, home: home, files: map[string]*followedFile{}, newest: time.Now()}
	root, err := os.OpenRoot(home)
	if err != nil { // a folder that is not there holds nothing
		return f
	}
	defer root.Close()
	for name, size := range f.listFiles(root) {
		f.files[name] = &followedFile{parser: NewParser(agent), skipThrough: size, size: size}
	}
	return f
}

// listFiles returns each session file's size. It follows no link, and passes over what it cannot list.
func (f *Follower) listFiles(home *os.Root) map[string]int64 {
	sizes := map[string]int64{}
	_ = doublestar.GlobWalk(home.FS(), Pattern(f.agent), func(name string, entry fs.DirEntry) error {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			sizes[name] = info.Size()
		}
		return nil
	}, doublestar.WithNoFollow())
	return sizes
}

// Read reports what the files have gained since the last call, and returns whether any has grown.
func (f *Follower) Read(report func(News)) (grown bool) {
	home, err := os.OpenRoot(f.home)
	if err != nil { // the next call may find it
		return false
	}
	defer home.Close()
	// A new file is read last, since its session begins where another ends.
	var known, added []string
	sizes := f.listFiles(home)
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		if f.files[name] == nil {
			f.files[name] = &followedFile{parser: NewParser(f.agent), copiedBefore: f.newest}
			added = append(added, name)
		} else {
			known = append(known, name)
		}
	}
	for _, name := range slices.Concat(known, added) {
		if sizes[name] > f.files[name].size {
			grown = true
			f.readLines(home, name, sizes[name], report)
		}
	}
	return grown
}

// Settle is [Parser.Settle] for every file.
func (f *Follower) Settle(report func(News)) {
	for _, file := range f.files {
		file.report(file.parser.Settle(), report)
	}
}

func (f *Follower) readLines(home *os.Root, name string, size int64, report func(News)) {
	// The file may have become a pipe since it was listed, whose opening would wait for ever.
	opened, err := home.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return
	}
	defer opened.Close()
	file := f.files[name]
	file.size = size
	lines := bufio.NewScanner(io.NewSectionReader(opened, file.offset, size-file.offset))
	lines.Buffer(nil, sandbox.MaxACPMessageBytes)
	lines.Split(wholeLines)
	for lines.Scan() {
		f.readLine(file, lines.Bytes(), report)
	}
	if lines.Err() != nil { // a line is too long, and the file is followed from its present end
		file.offset = size
	}
}

// wholeLines is a [bufio.SplitFunc] that keeps each line's end, and leaves a line that is still being written.
func wholeLines(data []byte, _ bool) (advance int, line []byte, err error) {
	end := bytes.IndexByte(data, '\n') + 1
	if end == 0 {
		return 0, nil, nil
	}
	return end, data[:end], nil
}

// lineHeading is what a line says of where it comes from. Codex's branches point to their parent, and copy nothing.
type lineHeading struct {
	Timestamp  time.Time `json:"timestamp"`
	Entrypoint string    `json:"entrypoint"`
	Payload    struct {
		Parent string          `json:"forked_from_id"`
		Source json.RawMessage `json:"source"`
	} `json:"payload"`
}

// isOfAProgram goes by the marks of "claude -p" and its SDK, and of "codex exec".
func (h lineHeading) isOfAProgram() bool {
	return strings.HasPrefix(h.Entrypoint, "sdk") || string(h.Payload.Source) == `"exec"`
}

func (f *Follower) readLine(file *followedFile, line []byte, report func(News)) {
	// Old lines are parsed too, since the parser needs them to understand the new ones.
	events := file.parser.Parse(line)
	file.offset += int64(len(line))
	if file.offset == file.skipThrough {
		file.parser.Settle()
	}
	if file.offset <= file.skipThrough {
		return
	}

	var heading lineHeading
	decode(line, &heading)
	isCopy := len(events) > 0 && !heading.Timestamp.IsZero() && !heading.Timestamp.After(file.copiedBefore)
	file.isBranch = file.isBranch || isCopy || heading.Payload.Parent != ""
	if file.beganEmpty() && heading.Timestamp.After(file.copiedBefore) && heading.isOfAProgram() {
		file.isForeign = true
	}
	if isCopy || file.isForeign {
		return
	}
	if len(events) > 0 && heading.Timestamp.After(f.newest) {
		f.newest = heading.Timestamp
	}
	file.report(events, report)
}

// beganEmpty reports whether the session was begun from nothing while it was followed.
func (file *followedFile) beganEmpty() bool { return file.skipThrough == 0 && !file.isBranch }

func (file *followedFile) report(events []sandbox.Event, report func(News)) {
	for _, event := range events {
		report(News{Event: event, SessionID: file.parser.SessionID(), Cleared: file.beganEmpty()})
	}
}
