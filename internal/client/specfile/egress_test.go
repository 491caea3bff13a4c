package specfile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/respawn/respawn/internal/client/specfile"
	"github.com/respawn/respawn/sandbox"
)

func TestWhoeverNamesEgressGetsTheGateway(t *testing.T) {
	for _, text := range []string{
		"egress:", "egress: {}", "egress: ~", "egress: null", "egress: true", "egress: On", `{"egress": null}`,
		"egress:\n  # allow: [example.com]\nimage: a", "egress:\n  allow:\n  inject:", "egress: {allow: [], inject: {}}",
		"egress: &rules {}",
	} {
		spec, err := specfile.Parse([]byte(text))
		if assert.NoError(t, err, text) {
			assert.Equal(t, &sandbox.Egress{}, spec.Egress, text)
		}
	}
}

func TestHostsMayBeTypedInAnyOfTheUsualWays(t *testing.T) {
	for text, want := range map[string][]string{
		`[docs.example.com, "*.example.org", 10.1.2.3:4000]`: {"docs.example.com", "*.example.org", "10.1.2.3:4000"},

		"example.com":                          {"example.com"},
		"'*'":                                  {"*"},
		"a.test, b.test c.test":                {"a.test", "b.test", "c.test"},
		"\n    - a.test,\n    - A.test.":       {"a.test"},
		"\n    - 10.1.2.3\n    - '[::1]:80'":   {"10.1.2.3", "[::1]:80"},
		"|\n    a.test\n    https://b.test/\n": {"a.test", "b.test:443"},
	} {
		spec, err := specfile.Parse([]byte("egress:\n  allow: " + text))
		if assert.NoError(t, err, text) {
			assert.Equal(t, want, spec.Egress.Allow, text)
		}
	}

	spec, err := specfile.Parse([]byte("egress:\n  allow: &both [a.test, b.test]\n  inject: {A: a.test, B: *both}"))
	if assert.NoError(t, err) {
		assert.Equal(t, map[string][]string{"A": {"a.test"}, "B": {"a.test", "b.test"}}, spec.Egress.Inject)
	}
}

func TestAMistakeInEgressNamesItsLineAndItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"egress: false":                                   `^line 1: .*leave it out`,
		"egress: [example.com]":                           `^line 1: .*egress: \{allow: `,
		"egress: example.com":                             `^line 1: .*egress: \{allow: `,
		"gateway: true":                                   `^line 1: .*go under egress`,
		"egress:\nallow: [example.com]":                   `^line 2: .*go under egress`,
		"egress:\n  alow: [example.com]":                  `^line 2: .*"alow"`,
		"egress:\n  allow: [a.test, *.example.org]":       `^line 2: .*needs quotes`,
		"egress:\n  allow:\n    - *.example.org":          `^line 3: .*needs quotes`,
		"egress:\n  allow: *.example.org":                 `^line 2: .*needs quotes`,
		"egress:\n  allow: *":                             `^line 2: .*needs quotes`,
		"egress:\n  allow: *\nimage: a":                   `^line 2: .*needs quotes`,
		"egress:\n  allow: [*]":                           `^line 2: .*needs quotes`,
		"egress: {allow: [*, a.test]}":                    `^line 1: .*needs quotes`,
		"egress:\n  allow:\n    - *\n    - a.test":        `^line 3: .*needs quotes`,
		"egress:\n  allow:\n    - * # all\nimage: a":      `^line 3: .*needs quotes`,
		"egress:\n  allow: [example.com/docs]":            `^line \d: egress.allow: .*has no path`,
		"egress:\n  inject: [API_TOKEN=a.test]":           `^line \d: egress.inject has the hosts`,
		"egress:\n  inject:\n    API_TOKEN:":              `^line \d: egress.inject.API_TOKEN: name the hosts`,
		"network: backend\negress:":                       `^line 2: network: .*joins no network`,
		"egress: {inject: {A: a.test}}\nsecrets: [A]":     `^line 2: A is in secrets`,
		"egress:\n  allow: [a.test]\n  allow: [b.test]\n": `^line 3: .*"allow"`,
	} {
		if _, err := specfile.Parse([]byte(text)); assert.Error(t, err, text) {
			assert.Regexp(t, want, err.Error(), text)
		}
	}
}
