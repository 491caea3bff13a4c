package service

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"strings"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/internal/transcript/mask"
	"github.com/respawn/respawn/sandbox"
)

// withPromptAndFiles is [Service.withPrompt] for a prompt that has files, whose text may be empty. The files are one
// more upload, so the request holds one more checksum.
func (s *Service) withPromptAndFiles(ctx context.Context, text string, given []sandbox.File) preparation {
	return func(request *wire.Request) error {
		if err := api.CheckText(api.UploadPrompt, text); err != nil {
			return err
		}
		files, err := api.CheckFiles(text, given)
		if err != nil {
			return err
		}
		if err := s.Fleet.RequireFeature(ctx, records.FeaturePromptFiles); err != nil {
			return err
		}
		masks, err := s.masksFor(ctx, request.Sandbox, destination{conversation: request.Conversation})
		if err != nil {
			return err
		}
		if err := maskFiles(masks, files); err != nil {
			return err
		}

		uploaded, err := s.storeMasked(ctx, request.Sandbox, masks, text)
		if err != nil {
			return err
		}
		request.Prompt = wire.Prompt{Upload: uploaded.Checksum, Preview: uploaded.Preview}
		if strings.TrimSpace(text) == "" {
			request.Prompt.Preview = transcript.Title(files[0].Name)
		}
		encoded, err := json.Marshal(files)
		if err != nil {
			return err
		}
		request.Prompt.Files, err = s.upload(ctx, request.Sandbox, bytes.NewReader(encoded))
		return err
	}
}

// maskFiles masks names and text in place. Masking would damage an image, so one that needs it is refused.
func maskFiles(masks mask.Set, files []guestapi.File) error {
	for i := range files {
		file := &files[i]
		file.Name = masks.String(file.Name)
		if !file.MediaType.IsImage() {
			file.Content = []byte(masks.String(string(file.Content)))
			continue
		}
		// An agent's session has the image in base64, and is masked when it is stored.
		for _, form := range []string{string(file.Content), base64.StdEncoding.EncodeToString(file.Content)} {
			if masks.String(form) != form {
				return sandbox.CodeInvalid.Errorf(
					"the data of the image %q has the value of a secret: save it again, with no metadata", file.Name)
			}
		}
	}
	return nil
}
