package testsuite_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// noisePNG returns a square image that does not compress.
func noisePNG(t *testing.T, side int) []byte {
	noise := image.NewGray(image.Rect(0, 0, side, side))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	var encoded bytes.Buffer
	require.NoError(t, png.Encode(&encoded, noise))
	return encoded.Bytes()
}

// sawImage is the scripted agent's answer to "images?".
func sawImage(content []byte) string { return fmt.Sprintf("I have seen %.6x.", sha256.Sum256(content)) }

func TestAPromptsFilesSurviveARecycleNativelyAndInABootstrap(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	const secret = "made-up-secret-value"
	w.write("secrets.env", "TOKEN="+secret+"\n")
	w.create("web", "--secret", "TOKEN")
	shot := noisePNG(t, 1900) // It is near the limit, and larger than any payload that Temporal takes.
	w.write("shot, 1.png", string(shot))
	w.write("logs/app.log", "The codeword is PELICAN.\r\nTOKEN="+secret)

	send := []string{"prompt", "web", "images?", "--request-id", "p1", "--file", "shot, 1.png"}
	said := w.ok(append(send, "--file", "logs/app.log")...)
	require.Equal(t, sawImage(shot), said.stdout)
	require.Regexp(t, `(?m)^Turn 1 of web/main, memory fresh, .*: \S+p1\S*\n\z`, said.stderr)
	require.NotContains(t, said.stderr, "Workflow: ")
	require.Contains(t, w.fails(4, send...).Message, "was used for another request")
	require.Contains(t, w.ok("log", "web").stdout, `+ "logs/app.log" (text/plain, 52 bytes)`)
	require.Empty(t, w.ok("diff", "web").stdout)

	w.destroy("web")
	w.requireRecall("web", sandbox.Native, "PELICAN")
	require.Equal(t, sawImage(shot), w.prompt("web", "images?").Reply)

	w.destroy("web")
	for _, layer := range w.objects("web", "sessions/*") {
		require.NoError(t, os.Remove(layer))
	}
	w.requireRecall("web", sandbox.Bootstrap, "PELICAN")
	require.Contains(t, w.sh("web", "sha256sum ../prompt-files/*/*.png"), fmt.Sprintf("%x", sha256.Sum256(shot)))
	w.requireNoSecret(secret)
}

func TestFilesComeFromTheAPIAndEditorsAndAreNeverDropped(t *testing.T) {
	t.Parallel()
	w := onProcesses(t)
	shot := noisePNG(t, 8)
	w.create("web")
	body := fmt.Sprintf(`{"text": "images?", "files": [{"name": "../../shot.png", "content": %q}]}`,
		base64.StdEncoding.EncodeToString(shot))
	require.Contains(t, w.api(200, "POST /sandboxes/web/conversations/main/prompt", body), sawImage(shot))

	e := w.openEditor("web")
	defer e.close()
	require.Contains(t, e.next(acp.UserMessage).Text(), `Attached: "../../shot.png" (image/png`)
	notes := acp.Resource{URI: "file:///tmp/my%20notes.txt", Blob: base64.StdEncoding.EncodeToString([]byte("Notes"))}
	e.send(acp.Image(sandbox.MediaPNG, shot), acp.Block{Type: acp.ResourceBlock, Resource: notes})
	files := w.turns("web")[1].Events[0].Files
	require.Equal(t, []string{"image-1.png", "my notes.txt"}, []string{files[0].Name, files[1].Name})
	withAudio := acp.PromptParams{SessionID: e.session, Prompt: []acp.Block{acp.Text("Hear."), {Type: "audio"}}}
	_, err := acp.Call[acp.PromptResult](t.Context(), e.conn, acp.MethodPrompt, withAudio)
	require.ErrorContains(t, err, `no "audio"`)

	w.create("blind", w.awkward("no-images")...)
	path := w.write("shot.png", string(shot))
	refused := w.exits(2, "prompt", "blind", "Look.", "--file", path, "--request-id", "p2")
	require.Regexp(t, `(?s)Workflow: \S+ \(request p2\).*takes no images`, refused.stderr)
	require.Contains(t, w.fails(2, "prompt", "blind", "Look.", "--file", ".").Message, "is a folder")
	require.Contains(t, w.fails(2, "prompt", "blind", "Look.", "--file", "-").Message, "standard input")
	globbed := w.fails(2, "prompt", "blind", "Look.", "--file", "awkward.yaml", "shot.png")
	require.Contains(t, globbed.Message, `"shot.png" is a file`)
	require.Empty(t, w.turns("blind"))
	require.Equal(t, 1, asJSON[starter.Reply](w, "prompt", "blind", "Read.", "--file", "awkward.yaml").Turn.Turn)
	w.prompt("blind", "edit") // The agent then offers /review.
	require.Contains(t, w.fails(2, "prompt", "blind", "/review", "--file", "awkward.yaml").Message, "takes no files")
}

func TestRealAgentsGetAPromptsFilesBeforeAndAfterARecycle(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	shot := noisePNG(t, 64) // An agent passes so small an image on as it is.
	l.write("shot.png", string(shot))
	l.write("notes.txt", "The codeword is PELICAN.")
	for agent := range models {
		name := string(agent)
		l.createAgent(name, agent)
		l.ok("prompt", name, "Look, "+name+".", "--file", "shot.png", "--file", "notes.txt")
		first := l.heard("Look, " + name)
		l.destroy(name)
		_, later := l.requireKnows(name, sandbox.Native, "PELICAN")
		for _, request := range []modelRequest{first, later} {
			hasImage := strings.Contains(request.Body, base64.StdEncoding.EncodeToString(shot))
			require.True(t, hasImage, "%s did not send the image", name)
		}
	}
}
