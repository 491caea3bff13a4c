package editor

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/sandbox"
)

// promptText joins a prompt's blocks. A file that the editor links or embeds becomes its path, and the text of an
// embedded one is added at the end.
func promptText(blocks []acp.Block) string {
	var text, embedded strings.Builder
	for _, block := range blocks {
		text.WriteString(block.Text)
		uri := cmp.Or(block.URI, block.Resource.URI)
		if uri == "" || block.Type == acp.ImageBlock {
			continue
		}
		mentioned := pathOf(uri)
		text.WriteString(" " + mentioned + " ")
		if block.Resource.Text != "" {
			fmt.Fprintf(&embedded, "\n\n<file path=%q>\n%s\n</file>", mentioned, block.Resource.Text)
		}
	}
	return strings.TrimSpace(text.String()) + embedded.String()
}

// promptFiles returns the images and the binary resources among a prompt's blocks. It refuses a block that neither
// they nor [promptText] would pass on.
func promptFiles(blocks []acp.Block) ([]sandbox.File, error) {
	var files []sandbox.File
	for _, block := range blocks {
		var uri, encoded string
		switch {
		case block.Type == acp.ImageBlock:
			uri, encoded = block.URI, block.Data
		case block.Type == acp.ResourceBlock && block.Resource.Blob != "":
			uri, encoded = block.Resource.URI, block.Resource.Blob
		case block.Type == acp.TextBlock || block.Type == acp.LinkBlock || block.Type == acp.ResourceBlock:
			continue
		default:
			return nil, sandbox.CodeInvalid.Errorf("a prompt takes text, images and files, and no %.40q", block.Type)
		}
		name := fileName(uri, block.MediaType, len(files)+1)
		content, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return nil, sandbox.CodeInvalid.Errorf("the editor did not send %q in base64: %v", name, err)
		}
		files = append(files, sandbox.File{Name: name, Content: content})
	}
	return files, nil
}

// fileName makes a name up for what is no file, as an image that was pasted is not.
func fileName(uri string, mediaType sandbox.MediaType, number int) string {
	parsed, err := url.Parse(uri)
	if err == nil && path.Ext(parsed.Path) != "" {
		return path.Base(parsed.Path)
	}
	if mediaType.IsImage() {
		return fmt.Sprintf("image-%d.%s", number, path.Base(string(mediaType)))
	}
	return fmt.Sprintf("file-%d", number)
}

// pathOf returns the path of a file URI, and any other URI as it is. It keeps the fragment, which names the lines
// that are meant, as in #L10:20.
func pathOf(uri string) string {
	parsed, err := url.Parse(uri)
	if err != nil || parsed.Scheme != "file" {
		return uri
	}
	return strings.TrimSuffix(parsed.Path+"#"+parsed.Fragment, "#")
}
