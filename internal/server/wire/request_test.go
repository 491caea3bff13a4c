package wire_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/wire"
)

// A receipt holds its request's digest, so one that changed would make a repeated request a conflict.
// The digests here are those of the release, for a request with no field set and for one with all.
func TestARequestHasTheDigestThatItHadInTheRelease(t *testing.T) {
	const everyField = `{
		"id": "a", "op": "Fork", "sandbox": "web", "conversation": "idea", "host": "h", "checkpoint": "c", "target": "t",
		"force": true, "keep_workspace": true, "undo": true, "only_into_turn": true, "auto": true, "try": true,
		"if_idle_for": 1000, "prompt": {"upload": "u", "preview": "p"},
		"origin": {
			"from": {"sandbox": "s", "conversation": "c"}, "at": 2, "drop": [{"first": 1, "last": 2}], "thread": "t",
			"summary": "s", "agent": "codex", "model": "m", "title": "t", "with_system": true},
		"change": {
			"replace": true, "unset": ["model"], "uploads": {"repo": "r", "setup": "s", "agent_config": "a"},
			"spec": {
				"image": "i", "agent": {"command": ["a"], "state_env": "E", "session_files": ["*"]}, "agent_config": "c",
				"model": "m", "repo": "r", "branch": "b", "git": {"name": "n", "email": "e", "token_secret": "T"},
				"setup": "s", "labels": {"k": "v"}, "env": {"K": "v"}, "secrets": ["S"], "network": "none", "cpus": 1.5,
				"memory": "1GiB", "setup_timeout": "1m", "load_timeout": "90s", "turn_timeout": "never",
				"idle": {"pause": "1m", "stop": "1h", "recycle": "1d", "archive": "7d"}, "checkpoint": {"exclude": ["x"]}}}}`
	for _, released := range []struct{ request, digest string }{
		{`{}`, "3272c9472540beaae6e16e8e"},
		{`{"change": {}, "origin": {"title": "t"}}`, "e9a53a21ba96ecee684a0ebb"},
		{everyField, "d81ca9cd890ee1b361265445"},
	} {
		var request wire.Request
		require.NoError(t, json.Unmarshal([]byte(released.request), &request))
		assert.Equal(t, released.digest, request.Digest())
	}
}
