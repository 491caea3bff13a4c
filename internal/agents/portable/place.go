package portable

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/respawn/respawn/sandbox"
)

// Place is where a session is to go on.
type Place struct {
	// StateFolder is the agent's own, such as ~/.claude.
	StateFolder string
	// Folder is where the agent will work.
	Folder string
	// ID is a UUID, which the session will have there.
	ID string
	// Provider is the model provider that Codex uses there. It will not go on with a session that names another.
	Provider string
}

// layout is how an agent that can be moved keeps a session.
type layout struct {
	// file returns a new session's path within the state folder.
	file func(Session, Place) string
	// patternOf matches every file of the state folder that has a session with an id.
	patternOf func(id string) string
	// rewrite returns a line as it should be at a place, or nil to leave it out.
	rewrite func(line []byte, from Session, to Place) ([]byte, error)
}

var layouts = map[sandbox.AgentName]layout{
	sandbox.Claude: {
		file:      claudeFile,
		patternOf: func(id string) string { return "projects/*/" + id + extension },
		rewrite:   rewriteClaude,
	},
	sandbox.Codex: {
		file:      codexFile,
		patternOf: func(id string) string { return "{sessions,archived_sessions}/**/rollout-*" + id + "*" },
		rewrite:   rewriteCodex,
	},
}

// CanMove reports whether an agent's sessions can be imported and exported.
func CanMove(agent sandbox.AgentName) bool {
	_, known := layouts[agent]
	return known
}

// FindAt returns the files in which the agent has a session with the place's id, for whichever folder.
func (s Session) FindAt(place Place) ([]string, error) {
	files, err := doublestar.Glob(os.DirFS(place.StateFolder), layouts[s.Agent].patternOf(place.ID))
	for i, file := range files {
		files[i] = filepath.Join(place.StateFolder, file)
	}
	return files, err
}

// WriteFor writes the session file as it should be at a place: with that id, folder and provider, and without the
// permissions and other settings that it ran under. What the model has said and heard stays as it is.
func (s Session) WriteFor(w io.Writer, place Place) error { return s.rewrite(w, s.File, place) }

func (s Session) rewrite(w io.Writer, file string, place Place) error {
	out := bufio.NewWriter(w)
	_, err := s.eachLine(file, func(line []byte) error {
		line, err := layouts[s.Agent].rewrite(line, s, place)
		if err != nil || line == nil {
			return err
		}
		_, _ = out.Write(line) // The writer keeps its error for the next call.
		return out.WriteByte('\n')
	})
	if err != nil {
		return err
	}
	return out.Flush()
}

// Install writes the session and its side files where the agent finds them, and returns the session file's path.
// It replaces no file.
func (s Session) Install(place Place) (string, error) {
	target := filepath.Join(place.StateFolder, layouts[s.Agent].file(s, place))
	sideFolder := strings.TrimSuffix(target, extension)
	err := s.eachSideFile(func(name, file string) error {
		write := func(w io.Writer) error { return s.writeSideFile(w, file, place) }
		err := createFile(filepath.Join(sideFolder, name), write)
		if errors.Is(err, fs.ErrExist) { // An earlier try has left it.
			return nil
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return target, createFile(target, func(w io.Writer) error { return s.WriteFor(w, place) })
}

func (s Session) writeSideFile(w io.Writer, file string, place Place) error {
	if strings.HasSuffix(file, extension) {
		return s.rewrite(w, file, place)
	}
	content, err := os.Open(file)
	if err != nil {
		return err
	}
	defer content.Close()
	return copyFrom(content)(w)
}

func copyFrom(r io.Reader) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.Copy(w, r)
		return err
	}
}

// createFile makes a private file that does not exist yet. If write fails, it leaves none.
func createFile(name string, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	err = write(file)
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		_ = os.Remove(name) // The first failure is the one to report.
	}
	return err
}

// replaceFields gives a value to those of the fields that a line has. The line keeps its order of fields,
// since Claude Code finds its way through a large file by the first bytes of each line.
func replaceFields(line []byte, value string, fields ...string) (_ []byte, err error) {
	for _, field := range fields {
		if !gjson.GetBytes(line, field).Exists() {
			continue
		}
		if line, err = sjson.SetBytes(line, field, value); err != nil {
			return nil, err
		}
	}
	return line, nil
}
