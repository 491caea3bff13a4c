package mask_test

import (
	"encoding/json"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/respawn/respawn/internal/dev/testenv/property"
	"github.com/respawn/respawn/internal/transcript/mask"
)

func TestAnyChunkingGivesTheSameMaskedTextAtTheSameLength(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		// With so few letters, values overlap themselves and one another.
		values := rapid.SliceOfN(rapid.StringMatching(`[abé]{8,12}`), 1, 3).Draw(t, "values")
		parts := rapid.OneOf(rapid.SampledFrom(values), rapid.StringMatching(`[abé ]{0,9}`))
		text := strings.Join(rapid.SliceOf(parts).Draw(t, "text"), "")
		want := []byte(text)
		for _, value := range values {
			for at := range len(text) {
				if strings.HasPrefix(text[at:], value) {
					copy(want[at:], strings.Repeat("*", len(value)))
				}
			}
		}
		set := mask.Set{}.With(values...)
		require.Equal(t, string(want), set.String(text))

		var stream mask.Stream
		var streamed []byte
		finder := mask.Finder{Set: set}
		for rest := text; rest != ""; {
			n := rapid.IntRange(1, len(rest)).Draw(t, "chunk")
			_, _ = finder.Write([]byte(rest[:n]))
			streamed, rest = append(streamed, stream.Push(set, []byte(rest[:n]))...), rest[n:]
		}
		require.Equal(t, string(want), string(append(streamed, stream.Flush()...)))
		require.Equal(t, string(want) != text, finder.Found)

		read, err := io.ReadAll(set.Reader(iotest.DataErrReader(iotest.OneByteReader(strings.NewReader(text)))))
		require.NoError(t, err)
		require.Equal(t, string(want), string(read))
	})
}

func TestAStreamHoldsBackOnlyWhatMayStartAValue(t *testing.T) {
	var stream mask.Stream
	set := mask.Set{}.With("secret-value")
	require.Equal(t, "the ", string(stream.Push(set, []byte("the sec"))))
	require.Equal(t, "second", string(stream.Push(set, []byte("ond"))))
}

func TestAValueIsHiddenInsideJSONWhichStaysValid(t *testing.T) {
	const value = `pass"word\<1>`
	set, text := mask.Set{}.With(value), value
	for range 2 {
		var encoded strings.Builder
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		require.NoError(t, encoder.Encode(text))
		text = encoded.String()
		require.NotContains(t, set.String(text), "word")
		require.True(t, json.Valid([]byte(set.String(text))))
	}
}

func TestTheTokensOfAStructuredSecretAreHiddenAloneAndShortValuesAreNot(t *testing.T) {
	token := strings.Repeat("t0ken", 4)
	set := mask.Set{}.With(`{"access_token": "`+token+`"}`, "1234567", "12345678\n")
	masked := set.String("access_token " + token + " 1234567 12345678")
	require.Equal(t, "access_token "+strings.Repeat("*", 20)+" 1234567 ********", masked)
}
