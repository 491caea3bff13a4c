package guest

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// promptFilesName is that of the folder, in the workspace, that has a copy of each file of a prompt. There checkpoints
// keep it, for an agent that has lost its session, and it is no change to the project.
const promptFilesName = "prompt-files"

func (s *server) checkFiles(ctx context.Context, in guestapi.CheckFilesInput) (guestapi.None, error) {
	a := s.conversation(in.Conversation).agent.Load()
	switch {
	case a == nil || !a.connected():
		return guestapi.None{}, errNotReady
	case in.HasImage && !a.takesImages:
		return guestapi.None{}, sandbox.CodeInvalid.Errorf(
			"the agent %s takes no images, so the prompt was not sent", a.input.Launch.Name)
	case s.isSlashCommand(ctx, a, in.Prompt):
		// An agent may drop whatever comes with a command, and would not say so.
		return guestapi.None{}, sandbox.CodeInvalid.Errorf(
			"a slash command takes no files: send them in a prompt of their own")
	}
	return guestapi.None{}, nil
}

// savePromptFiles puts a copy of each file in the workspace, and returns what the journal keeps of them.
func (s *server) savePromptFiles(files []guestapi.File) ([]sandbox.FileInfo, error) {
	infos := guestapi.DescribeFiles(files)
	for i, file := range files {
		name, err := s.savePromptFile(file)
		if err != nil {
			return nil, fmt.Errorf("saving a copy of %q: %w", file.Name, err)
		}
		infos[i].Path = filepath.Join(s.workspaceDir, name)
	}
	return infos, nil
}

// maxCopyName leaves room, in the 255 bytes that file systems allow, for the suffix of a temporary file.
const maxCopyName = 200

// savePromptFile returns the copy's path within the workspace. That has a checksum, so that no copy replaces another.
func (s *server) savePromptFile(file guestapi.File) (string, error) {
	workspace, err := os.OpenRoot(s.workspaceDir)
	if err != nil {
		return "", err
	}
	defer workspace.Close()
	folder := filepath.Join(promptFilesName, fmt.Sprintf("%.6x", sha256.Sum256(file.Content)))
	if err := workspace.MkdirAll(folder, 0o755); err != nil {
		return "", err
	}
	for _, made := range []string{promptFilesName, folder} {
		if err := workspace.Lchown(made, s.account.UID, s.account.GID); err != nil {
			return "", err
		}
	}
	// The end of a long name is kept, since agents tell an image by its extension.
	end := lastN([]byte(path.Base(file.Name)), maxCopyName)
	name := filepath.Join(folder, strings.ToValidUTF8(string(end), ""))
	return name, s.account.writeFile(s.workspaceDir, name, file.Content, 0o644)
}

// maskFiles hides in text files the secrets that only the guest still knows, such as one that has been rotated.
func (s *server) maskFiles(files []guestapi.File) {
	masks := s.secrets.masks()
	for i, file := range files {
		files[i].Name = masks.String(file.Name)
		if !file.MediaType.IsImage() {
			files[i].Content = []byte(masks.String(string(file.Content)))
		}
	}
}

// fileBlocks returns a block for each file, and a note that names them. A text file is plain text, which every agent
// takes, and not an embedded resource, which some do not.
func fileBlocks(files []guestapi.File, saved []sandbox.FileInfo) []acp.Block {
	if len(files) == 0 {
		return nil
	}
	var blocks []acp.Block
	var copies []string
	for i, file := range files {
		if file.MediaType.IsImage() {
			blocks = append(blocks, acp.Image(file.MediaType, file.Content))
		} else {
			blocks = append(blocks, acp.Text(fmt.Sprintf("<file name=%q>\n%s\n</file>\n", file.Name, file.Content)))
		}
		copies = append(copies, fmt.Sprintf("%q at %q", file.Name, saved[i].Path))
	}
	note := "The user attached the files above, in this order. You have a copy of " + strings.Join(copies, ", of ") + "."
	return append(blocks, acp.Text(guestapi.SystemNote(note)))
}
