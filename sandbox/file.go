package sandbox

import (
	"fmt"
	"strings"
)

// File is an image or a text file that goes with a prompt. Its content says which, and its name does not.
type File struct {
	Name    string `json:"name"`
	Content []byte `json:"content"`
}

// MediaType is the kind of a file in a prompt.
type MediaType string

// The kinds of file that a prompt takes.
const (
	MediaText MediaType = "text/plain"
	MediaPNG  MediaType = "image/png"
	MediaJPEG MediaType = "image/jpeg"
	MediaGIF  MediaType = "image/gif"
	MediaWebP MediaType = "image/webp"
)

// IsImage reports whether the type is an image's.
func (t MediaType) IsImage() bool { return strings.HasPrefix(string(t), "image/") }

// FileInfo is what a transcript keeps of a prompt's [File].
type FileInfo struct {
	Name      string    `json:"name"`
	MediaType MediaType `json:"media_type"`
	Bytes     int       `json:"bytes"`
	// Path is where the sandbox got a copy, in the workspace and outside the project.
	Path string `json:"path,omitempty"`
	// Excerpt is the start of a text file, which a bootstrap prompt repeats.
	Excerpt string `json:"excerpt,omitempty"`
}

// String returns the name, quoted, with the type and the size.
func (f FileInfo) String() string {
	return fmt.Sprintf("%q (%s, %d bytes)", f.Name, f.MediaType, f.Bytes)
}
