package secrets_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/sandbox"
)

func TestQuotesAndEscapesGiveTheValueMeant(t *testing.T) {
	for text, want := range map[string]string{
		"B=\"a\"b==\nA=x":             "x",
		`A="x\""`:                     `x"`,
		`A="\"x\""`:                   `"x"`,
		`A="x\\"`:                     `x\`,
		`A="a\\pass"`:                 `a\pass`,
		`A="a\\nb"`:                   `a\nb`,
		`A="one\r\ntwo\n"`:            "one\r\ntwo\n",
		"A=\"\\$x \\' \\`\"":          "$x ' `",
		`A='a\pass'`:                  `a\pass`,
		`A=a\pass`:                    `a\pass`,
		`A=x # see #12`:               "x",
		`A="x"# note`:                 "x",
		`B="b" A="x"`:                 "x",
		"A: x":                        "x",
		"A: # to be filled in\nA=x":   "x",
		"A='one\nB= # two'":           "one\nB= # two",
		"A=\u00a0x\u202f":             "x",
		"A=it’s":                      "it’s",
		`A="“x”"`:                     "“x”",
		"A=\ue000":                    "\ue000",
		"A=👩\u200d💻":                  "👩\u200d💻",
		"# caf\xe9\nA=x # caf\xe9":    "x",
		"B=“other”\nC=\"\\p\"\nA=x":   "x",
		"A=“given up”\nA=replacement": "replacement",
	} {
		values, err := resolver(t, text).Variables(t.Context(), naming(sandbox.Scripted, "A"))
		if assert.NoError(t, err, text) {
			assert.Equal(t, want, values["A"], text)
		}
	}
}

func TestAValueInDoubtIsRefusedByItsLine(t *testing.T) {
	for line, want := range map[string]string{
		"A=hunter2\u00a0more":   "no-break",
		`A="hunter2\"`:          "quote",
		`A="hunter2\pass"`:      "backslash",
		`A="hunter2\tab"`:       "backslash",
		`A="hunter2\ryan"`:      "backslash",
		`A='hunter2\'s'`:        "backslash",
		`A="hunter2"more==`:     "quote",
		"A=“hunter2”":           "curly quotes",
		"A=‘hunter2’":           "curly quotes",
		"A=„hunter2“":           "curly quotes",
		"A=hunter2\u200b":       "invisible",
		"A=\u200b\"hunter2\"":   "invisible",
		"A='hunter2\u00admore'": "invisible",
		"A=hunter2\xe9":         "UTF-8",
		"A=\"hunter2\xe9\"":     "UTF-8",
		"A=\x93hunter2\x94":     "UTF-8",
	} {
		_, err := resolver(t, "B='one\ntwo'\n"+line).Variables(t.Context(), naming(sandbox.Scripted, "A"))
		if assert.ErrorContains(t, err, want, line) {
			assert.ErrorContains(t, err, "line 3 ", line)
			assert.NotContains(t, err.Error(), "hunter2")
			require.Equal(t, sandbox.CodeInvalid, sandbox.CodeOf(err))
		}
	}
}
