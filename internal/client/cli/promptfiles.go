package cli

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/respawn/respawn/sandbox"
)

// readPromptFiles reads the values of --file. The client judges their content.
func readPromptFiles(paths []string) ([]sandbox.File, error) {
	if len(paths) > sandbox.MaxPromptFiles {
		return nil, sandbox.CodeInvalid.Errorf(
			"--file is given %d times, which is over the limit of %d", len(paths), sandbox.MaxPromptFiles)
	}
	var files []sandbox.File
	for _, path := range paths {
		if path == "-" {
			return nil, sandbox.CodeInvalid.Errorf(
				"--file does not read standard input: save that to a file, or give - as the prompt's text")
		}
		content, err := readPromptFile(path)
		if errors.Is(err, syscall.EISDIR) {
			return nil, sandbox.CodeInvalid.Errorf(
				"%q is a folder: give --file each of its files, or put it in the sandbox with respawn cp", path)
		}
		if failure, ok := errors.AsType[*fs.PathError](err); ok {
			err = failure.Err // Its own message has the path unquoted.
		}
		if err != nil {
			return nil, sandbox.CodeInvalid.Errorf("%q cannot be read: %v", path, err)
		}
		files = append(files, sandbox.File{Name: promptFileName(path), Content: content})
	}
	return files, nil
}

// refuseFilesAsWords catches --file *.log, of which the shell makes one value of the flag and words of the prompt.
func refuseFilesAsWords(words []string) error {
	for _, word := range words {
		if info, err := os.Stat(word); err == nil && info.Mode().IsRegular() {
			return sandbox.CodeInvalid.Errorf("%q is a file, and would be sent as a word of the prompt: "+
				"give each file its own --file, or put the whole prompt in quotes", word)
		}
	}
	return nil
}

func readPromptFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// One byte past the highest limit is enough for the file to be refused.
	return io.ReadAll(io.LimitReader(file, sandbox.MaxImageBytes+1))
}

// promptFileName keeps the folders of a path under the current one, since they tell two files of one name apart.
// Any other path says nothing to an agent, and may say something of the user.
func promptFileName(path string) string {
	if filepath.IsLocal(path) && len(path) <= sandbox.MaxFileNameBytes {
		return filepath.ToSlash(filepath.Clean(path))
	}
	return filepath.Base(path)
}
