package editor

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/respawn/respawn/internal/agents/acp"
)

// promptText joins a prompt's blocks. A file that the editor links or embeds becomes its path, and the content of an
// embedded one is added at the end.
func promptText(blocks []acp.Block) string {
	var text, embedded strings.Builder
	for _, block := range blocks {
		text.WriteString(block.Text)
		uri := cmp.Or(block.URI, block.Resource.URI)
		if uri == "" {
			continue
		}
		path := pathOf(uri)
		text.WriteString(" " + path + " ")
		if block.Resource.Text != "" {
			fmt.Fprintf(&embedded, "\n\n<file path=%q>\n%s\n</file>", path, block.Resource.Text)
		}
	}
	return strings.TrimSpace(text.String()) + embedded.String()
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
