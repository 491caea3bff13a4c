package store

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/respawn/respawn/sandbox"
)

// Format is the newest version of a JSON object that this code reads.
const Format = 2

// formatOf returns the oldest format that can express a value. So a worker of the first release refuses just the
// objects that it would act on wrongly.
func formatOf(value any) int {
	switch record := value.(type) {
	case interface{ UsesNewFeature() bool }:
		if record.UsesNewFeature() {
			return 2
		}
	case interface{ HasOnlyPlainLayers() bool }:
		if !record.HasOnlyPlainLayers() {
			return 2
		}
	}
	return 1
}

// encodeJSON returns a value as a JSON object whose first field is the format. The value must have
// at least one field of its own.
func encodeJSON[T any](value T) (string, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	afterOpeningBrace := data[1:]
	return fmt.Sprintf(`{"format":%d,%s`+"\n", formatOf(value), afterOpeningBrace), nil
}

func writeJSON[T any](ctx context.Context, s *Store, key string, value T) error {
	data, err := encodeJSON(value)
	if err != nil {
		return err
	}
	return s.put(ctx, key, strings.NewReader(data))
}

// readJSON reads what [writeJSON] stored. An object of a newer format is refused, and is not taken
// to be damaged.
func readJSON[T any](ctx context.Context, s *Store, key string) (T, error) {
	var value T
	r, err := s.open(ctx, key)
	if err != nil {
		return value, err
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	if err != nil {
		return value, cannotRead(err)
	}

	var header struct {
		Format int `json:"format"`
	}
	err = json.Unmarshal(data, &header)
	if err == nil && header.Format > Format {
		return value, sandbox.CodeFailed.Errorf("%s has format %d, and this respawn reads up to %d: upgrade respawn",
			key, header.Format, Format)
	}
	err = json.Unmarshal(data, &value)
	if err != nil || header.Format == 0 {
		return value, fmt.Errorf("%s is %w", key, ErrDamaged)
	}
	return value, nil
}
