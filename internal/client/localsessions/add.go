package localsessions

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/google/uuid"

	"github.com/respawn/respawn/internal/agents/portable"
	"github.com/respawn/respawn/sandbox"
)

// Added is a session in a state folder.
type Added struct {
	ID, File string
	// Command resumes it, in a POSIX shell.
	Command string
	// Existed says that the very same file was there already.
	Existed bool
}

// Add puts a session where its agent finds it for a folder: in stateFolder, or for "" in the agent's usual one.
// It changes no file. If a session with other content has the id, this one gets a new id.
func Add(session portable.Session, folder, stateFolder string) (Added, error) {
	place, err := placeFor(session, folder, stateFolder)
	if err != nil {
		return Added{}, err
	}
	added, err := install(session, place)
	if err != nil {
		return Added{}, err
	}
	program := programs[session.Agent]
	added.Command = program.resume + " " + added.ID
	if stateFolder != "" {
		quoted := "'" + strings.ReplaceAll(place.StateFolder, "'", `'\''`) + "'"
		added.Command = program.stateEnv + "=" + quoted + " " + added.Command
	}
	return added, nil
}

func placeFor(session portable.Session, folder, stateFolder string) (place portable.Place, err error) {
	place.ID = session.ID
	if place.Folder, err = realPath(folder); err != nil {
		return place, err
	}
	if stateFolder == "" {
		place.StateFolder, err = programs[session.Agent].stateFolder()
	} else {
		place.StateFolder, err = filepath.Abs(stateFolder)
	}
	if err == nil && session.Agent == sandbox.Codex {
		place.Provider, err = codexProvider(place.StateFolder)
	}
	return place, err
}

// codexProvider returns the model provider that the user's Codex is configured with.
func codexProvider(stateFolder string) (string, error) {
	var config struct {
		Provider string `toml:"model_provider"`
	}
	file := filepath.Join(stateFolder, "config.toml")
	if _, err := toml.DecodeFile(file, &config); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", sandbox.CodeInvalid.Errorf(
			"the session must name your model provider, and %s cannot be read: %v", file, err)
	}
	return cmp.Or(config.Provider, portable.CodexDefaultProvider), nil
}

// install tries the session's own id, and then ids that follow from its content. So a second export of the same
// content finds the first, and adds nothing.
func install(session portable.Session, place portable.Place) (Added, error) {
	for {
		taken, err := session.FindAt(place)
		if err != nil {
			return Added{}, err
		}
		if len(taken) == 0 {
			file, err := session.Install(place)
			return Added{ID: place.ID, File: file}, err
		}
		wanted := sha256.New()
		if err := session.WriteFor(wanted, place); err != nil {
			return Added{}, err
		}
		if hasChecksum(taken[0], wanted.Sum(nil)) {
			return Added{ID: place.ID, File: taken[0], Existed: true}, nil
		}
		place.ID = uuid.NewSHA1(uuid.NameSpaceOID, wanted.Sum(nil)).String()
	}
}

// hasChecksum is false for a file that cannot be read.
func hasChecksum(name string, checksum []byte) bool {
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return err == nil && bytes.Equal(sum.Sum(nil), checksum)
}
