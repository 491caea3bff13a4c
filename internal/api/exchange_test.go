package api_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/api"
)

func TestAManifestsPathsComeBackFromJSONByteForByte(t *testing.T) {
	t.Parallel()
	sent := api.Manifest{"plain": {Sum: "1"}, "100%": {Sum: "2"}, "a%20b": {Sum: "3"}, "odd\xff": {Sum: "4"}}
	text, err := json.Marshal(sent)
	require.NoError(t, err)
	var received api.Manifest
	require.NoError(t, json.Unmarshal(text, &received))
	require.Equal(t, sent, received)
}
