package api

import (
	"unicode/utf8"

	"github.com/respawn/respawn/sandbox"
)

// UploadKind says how an upload is checked.
type UploadKind string

// The kinds of upload.
const (
	UploadPrompt UploadKind = "prompt" // text, which is masked
	UploadThread UploadKind = "thread" // an edited thread, which is masked and parsed
	UploadFile   UploadKind = "file"   // a script or a tar, stored as it is
)

// MaxThreadBytes is the limit on an edited thread.
const MaxThreadBytes = 64 << 20

// TextLimit is the most bytes that text of this kind may have.
func (k UploadKind) TextLimit() int {
	if k == UploadThread {
		return MaxThreadBytes
	}
	return sandbox.MaxPromptBytes
}

// CheckText refuses text that is too long or not UTF-8. A client calls it too, since JSON would
// silently replace the bytes that are not UTF-8.
func CheckText(kind UploadKind, text string) error {
	if limit := kind.TextLimit(); len(text) > limit {
		return sandbox.CodeInvalid.Errorf("the %s is over the limit of %s", kind, sandbox.Size(limit))
	}
	if !utf8.ValidString(text) {
		return sandbox.CodeInvalid.Errorf("the %s is not UTF-8 text: save it as UTF-8", kind)
	}
	return nil
}

// Uploaded names an upload.
type Uploaded struct {
	Checksum string `json:"checksum"`
	Preview  string `json:"preview,omitempty"`
}
