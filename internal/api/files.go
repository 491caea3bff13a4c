package api

import (
	"bytes"
	"image"
	_ "image/gif" // Each of these lets package image read the size of one format.
	_ "image/jpeg"
	_ "image/png"
	"net/http"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	_ "golang.org/x/image/webp" // As above.
	unicodetext "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// copyInstead ends the message about a file that no prompt can hold.
const copyInstead = "put it in the sandbox with respawn cp, and name it in the prompt"

// CheckFiles refuses a prompt's files unless each is an image or text, and all are within the limits. It returns them
// as an agent gets them: text as UTF-8, and names with no control characters. A client calls it too, so that it
// need not send what would be refused.
func CheckFiles(prompt string, files []sandbox.File) ([]guestapi.File, error) {
	if len(files) > sandbox.MaxPromptFiles {
		return nil, sandbox.CodeInvalid.Errorf(
			"the prompt has %d files, which is over the limit of %d", len(files), sandbox.MaxPromptFiles)
	}
	var checked []guestapi.File
	for _, given := range files {
		file, err := checkFile(given)
		if err != nil {
			return nil, err
		}
		checked = append(checked, file)
	}
	return checked, checkTotals(prompt, checked)
}

func checkTotals(prompt string, files []guestapi.File) error {
	var imageBytes, textBytes int
	for _, file := range files {
		if file.MediaType.IsImage() {
			imageBytes += len(file.Content)
		} else {
			textBytes += len(file.Content)
		}
		switch {
		case imageBytes > sandbox.MaxPromptImageBytes:
			return sandbox.CodeInvalid.Errorf("%q takes the prompt's images over the limit of %s",
				file.Name, sandbox.Size(sandbox.MaxPromptImageBytes))
		case textBytes > sandbox.MaxPromptTextFileBytes:
			return sandbox.CodeInvalid.Errorf("%q takes the prompt's text files over the limit of %s: %s",
				file.Name, sandbox.Size(sandbox.MaxPromptTextFileBytes), copyInstead)
		case len(prompt)+textBytes > sandbox.MaxPromptBytes:
			return sandbox.CodeInvalid.Errorf("%q takes the prompt's text over the limit of %s: %s",
				file.Name, sandbox.Size(sandbox.MaxPromptBytes), copyInstead)
		}
	}
	return nil
}

func checkFile(file sandbox.File) (guestapi.File, error) {
	name, err := checkName(file.Name)
	if err != nil {
		return guestapi.File{}, err
	}
	if len(file.Content) > sandbox.MaxImageBytes {
		return guestapi.File{}, sandbox.CodeInvalid.Errorf(
			"%q is over the limit of %s for an image, and of %s for text: make it smaller, or %s",
			name, sandbox.Size(sandbox.MaxImageBytes), sandbox.Size(sandbox.MaxPromptTextFileBytes), copyInstead)
	}
	// Text comes first, since it may start with the very letters that mark an image.
	if text, isText := asText(file.Content); isText {
		if len(text) == 0 {
			return guestapi.File{}, sandbox.CodeInvalid.Errorf("%q is empty", name)
		}
		return guestapi.File{Name: name, MediaType: sandbox.MediaText, Content: text}, nil
	}

	detected, _, _ := strings.Cut(http.DetectContentType(file.Content), ";")
	mediaType := sandbox.MediaType(detected)
	switch mediaType {
	case sandbox.MediaPNG, sandbox.MediaJPEG, sandbox.MediaGIF, sandbox.MediaWebP:
		checked := guestapi.File{Name: name, MediaType: mediaType, Content: file.Content}
		return checked, checkImage(checked)
	case sandbox.MediaText:
		return guestapi.File{}, sandbox.CodeInvalid.Errorf("%q is not UTF-8 text: save it as UTF-8", name)
	default:
		return guestapi.File{}, sandbox.CodeInvalid.Errorf(
			"%q (%s) is neither UTF-8 text nor a PNG, JPEG, GIF or WebP image: convert it, or %s",
			name, mediaType, copyInstead)
	}
}

// checkName returns a name that is safe to show, and whose last element can name a file.
func checkName(name string) (string, error) {
	name = strings.Map(func(r rune) rune {
		if r == utf8.RuneError || unicode.IsControl(r) {
			return '_'
		}
		return r
	}, name)
	if len(name) > sandbox.MaxFileNameBytes {
		return "", sandbox.CodeInvalid.Errorf(
			"the name that starts %.40q is over the limit of %d bytes", name, sandbox.MaxFileNameBytes)
	}
	if last := path.Base(name); last == "." || last == ".." || last == "/" {
		return "", sandbox.CodeInvalid.Errorf("a file needs a name, and %q is none", name)
	}
	return name, nil
}

// asText returns content as UTF-8 with no byte order mark, if it is UTF-8, or UTF-16 with that mark.
func asText(content []byte) (text []byte, isText bool) {
	text, _, err := transform.Bytes(unicodetext.BOMOverride(transform.Nop), content)
	return text, err == nil && utf8.Valid(text) && !bytes.Contains(text, []byte{0})
}

// endMarkers has the bytes that close an image, for the formats that have any. To look for them finds most images that
// were cut short, without the hundreds of megabytes that decoding one may take.
var endMarkers = map[sandbox.MediaType]string{
	sandbox.MediaPNG:  "IEND",
	sandbox.MediaJPEG: "\xff\xd9",
	sandbox.MediaGIF:  "\x00;",
}

// checkImage matters beyond its own turn: an agent sends its session's images with every later prompt, so one
// that the provider refuses would fail those too.
func checkImage(file guestapi.File) error {
	config, _, err := image.DecodeConfig(bytes.NewReader(file.Content))
	if err != nil {
		return sandbox.CodeInvalid.Errorf("the image %q is damaged: %v", file.Name, err)
	}
	if !bytes.Contains(file.Content, []byte(endMarkers[file.MediaType])) {
		return sandbox.CodeInvalid.Errorf("the image %q is damaged: its end is missing", file.Name)
	}
	if max(config.Width, config.Height) > sandbox.MaxImagePixels {
		return sandbox.CodeInvalid.Errorf("the image %q is %d by %d pixels, which is over the limit of %d a side",
			file.Name, config.Width, config.Height, sandbox.MaxImagePixels)
	}
	return nil
}
