package service_test

import (
	"bytes"
	"encoding/json"
	"image"
	"image/png"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/service/servicetest"
	"github.com/respawn/respawn/sandbox"
)

func TestAPromptsTextFilesAreMaskedAndOnlyTheirChecksumIsSubmitted(t *testing.T) {
	f := servicetest.New(t)
	f.AddSandbox("web")
	_, err := f.Prompt(t.Context(), detached, web, "", sandbox.File{Name: withSecret, Content: []byte(withSecret)})
	require.NoError(t, err)

	prompt := f.OnlyRequest().Prompt
	requireMasked(t, prompt.Preview)
	var files []guestapi.File
	require.NoError(t, json.Unmarshal([]byte(f.Uploaded("web", prompt.Files)), &files))
	requireMasked(t, files[0].Name)
	requireMasked(t, string(files[0].Content))
}

func TestAnImageThatMaskingWouldDamageIsRefused(t *testing.T) {
	f := servicetest.New(t)
	f.AddSandbox("web")
	var content bytes.Buffer
	require.NoError(t, png.Encode(&content, image.NewGray(image.Rect(0, 0, 1, 1))))
	content.WriteString(servicetest.SecretValue)
	_, err := f.Prompt(t.Context(), detached, web, "Look.", sandbox.File{Name: "shot.png", Content: content.Bytes()})
	require.ErrorContains(t, err, "has the value of a secret")
	require.Empty(t, f.Temporal.Submitted())
}

func TestAPromptWithFilesIsRefusedWhileAHostWouldDropThem(t *testing.T) {
	f := servicetest.New(t)
	f.AddSandbox("web")
	f.AddHost("old", "http://old.test")
	_, err := f.Prompt(t.Context(), detached, web, "Look.", sandbox.File{Name: "a.txt", Content: []byte("a")})
	require.ErrorContains(t, err, `host "old" runs an earlier release of respawn, which has no files in a prompt`)

	_, err = f.Prompt(t.Context(), detached, web, "Look.")
	require.NoError(t, err)
	submitted, err := json.Marshal(f.OnlyRequest())
	require.NoError(t, err)
	require.NotContains(t, string(submitted), "files", "a request's digest is that of its JSON")
}
