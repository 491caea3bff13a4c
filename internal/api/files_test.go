package api_test

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

func pngOfWidth(t *testing.T, width int) []byte {
	var encoded bytes.Buffer
	require.NoError(t, png.Encode(&encoded, image.NewGray(image.Rect(0, 0, width, 1))))
	return encoded.Bytes()
}

// pngOfSize pads an image, since readers pass over what follows its end.
func pngOfSize(t *testing.T, size int) []byte {
	small := pngOfWidth(t, 1)
	return append(small, make([]byte, size-len(small))...)
}

func TestAnImageIsKnownByItsContent(t *testing.T) {
	pixel := image.NewGray(image.Rect(0, 0, 1, 1))
	var asJPEG, asGIF bytes.Buffer
	require.NoError(t, jpeg.Encode(&asJPEG, pixel, nil))
	require.NoError(t, gif.Encode(&asGIF, pixel, nil))
	asWebP, err := base64.StdEncoding.DecodeString("UklGRhoAAABXRUJQVlA4TA0AAAAvAAAAEAcQERGIiP4HAA==")
	require.NoError(t, err)

	for mediaType, content := range map[sandbox.MediaType][]byte{
		sandbox.MediaPNG:  pngOfSize(t, sandbox.MaxImageBytes),
		sandbox.MediaJPEG: asJPEG.Bytes(),
		sandbox.MediaGIF:  asGIF.Bytes(),
		sandbox.MediaWebP: asWebP,
	} {
		files, err := api.CheckFiles("", []sandbox.File{{Name: "misnamed.txt", Content: content}})
		require.NoError(t, err)
		require.Equal(t, mediaType, files[0].MediaType)
		require.True(t, bytes.Equal(content, files[0].Content), mediaType)
	}
}

func TestTextArrivesAsUTF8HoweverItWasSaved(t *testing.T) {
	for saved, want := range map[string]string{
		"é\r\nno last line end":    "é\r\nno last line end",
		"\ufeffé":                  "é",
		"\xff\xfe\xe9\x00\n\x00":   "é\n",
		"\xfe\xff\x00\xe9\x00\n":   "é\n",
		"\x1b[31mFAIL\x1b[0m\a":    "\x1b[31mFAIL\x1b[0m\a",
		"GIF89a is an old format.": "GIF89a is an old format.",
	} {
		files, err := api.CheckFiles("", []sandbox.File{{Name: "a b\n\x1b\xff.png", Content: []byte(saved)}})
		require.NoError(t, err)
		require.Equal(t, []guestapi.File{{Name: "a b___.png", MediaType: sandbox.MediaText, Content: []byte(want)}}, files)
	}
}

func TestFilesThatAreRefusedAreToldWhy(t *testing.T) {
	one := func(content []byte) []sandbox.File { return []sandbox.File{{Name: "f", Content: content}} }
	text := func(size int) []sandbox.File { return one(bytes.Repeat([]byte("a"), size)) }
	longPrompt := strings.Repeat("a", sandbox.MaxPromptBytes-10)
	for _, test := range []struct {
		files []sandbox.File
		says  string
	}{
		{one(nil), `"f" is empty`},
		{one([]byte("\ufeff")), `"f" is empty`},
		{one([]byte("caf\xe9")), "save it as UTF-8"},
		{one([]byte("\ufeffcaf\xe9")), "save it as UTF-8"},
		{one([]byte("h\x00i\x00")), "is neither UTF-8 text nor"},
		{one([]byte("%PDF-1.7\n\xe2\xe3")), "(application/pdf) is neither"},
		{one(pngOfWidth(t, 1)[:20]), "is damaged"},
		{one(pngOfWidth(t, 1)[:45]), "its end is missing"},
		{one(pngOfWidth(t, sandbox.MaxImagePixels+1)), "8001 by 1 pixels"},
		{one(pngOfSize(t, sandbox.MaxImageBytes+1)), "limit of 3.75MiB"},
		{slices.Repeat(one(pngOfSize(t, sandbox.MaxImageBytes)), 4), "images over the limit of 12MiB"},
		{text(sandbox.MaxPromptTextFileBytes + 1), "text files over the limit of 512KiB"},
		{text(11), "text over the limit of 1MiB"},
		{slices.Repeat(text(1), sandbox.MaxPromptFiles+1), "21 files"},
		{[]sandbox.File{{Content: []byte("a")}}, "needs a name"},
		{[]sandbox.File{{Name: "a/..", Content: []byte("a")}}, "needs a name"},
		{[]sandbox.File{{Name: strings.Repeat("n", 256), Content: []byte("a")}}, "limit of 255 bytes"},
	} {
		_, err := api.CheckFiles(longPrompt, test.files)
		require.ErrorContains(t, err, test.says)
		require.Equal(t, sandbox.CodeInvalid, sandbox.CodeOf(err))
	}
}
