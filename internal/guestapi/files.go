package guestapi

import (
	"strings"

	"github.com/respawn/respawn/sandbox"
)

// CheckFiles fails unless a conversation's running agent can take a prompt with its files. It must come before a
// StartTurn that has files, since a guest that is older than this call would pass over them.
var CheckFiles = Call[CheckFilesInput, None]{"/v1/check-files"}

// CheckFilesInput describes a prompt that has files.
type CheckFilesInput struct {
	Conversation string `json:"conversation"`
	Prompt       string `json:"prompt"`
	HasImage     bool   `json:"has_image"`
}

// File is a file of a prompt that has been checked and masked.
type File struct {
	Name      string            `json:"name"`
	MediaType sandbox.MediaType `json:"media_type"`
	Content   []byte            `json:"content"`
}

// maxExcerptBytes is how much a transcript keeps of one prompt's text files, in equal shares.
const maxExcerptBytes = 8_000

// DescribeFiles returns what a transcript keeps of a prompt's files.
func DescribeFiles(files []File) []sandbox.FileInfo {
	textFiles := 0
	for _, file := range files {
		if !file.MediaType.IsImage() {
			textFiles++
		}
	}
	var infos []sandbox.FileInfo
	for _, file := range files {
		info := sandbox.FileInfo{Name: file.Name, MediaType: file.MediaType, Bytes: len(file.Content)}
		if !file.MediaType.IsImage() {
			start := file.Content[:min(len(file.Content), maxExcerptBytes/textFiles)]
			info.Excerpt = strings.ToValidUTF8(string(start), "") // The cut may have split a character.
		}
		infos = append(infos, info)
	}
	return infos
}
