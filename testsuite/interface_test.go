package testsuite_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
)

// These tests hold today's interface to the last release's: it may grow, and must lose nothing.

func TestTheGoAPIKeepsAllOfTheRelease(t *testing.T) {
	t.Parallel()
	apidiff := func(dir string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), testenv.Program(t, "apidiff"), args...)
		cmd.Dir = dir
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, string(output))
		return string(output)
	}
	for _, name := range []string{"sandbox", "starter", "worker"} {
		released := filepath.Join(t.TempDir(), name)
		apidiff(testenv.Released(t), "-w", released, "./"+name)
		assert.Empty(t, apidiff(testenv.Root(), "-incompatible", released, "./"+name), name)
	}
}

// lacking returns the items of wanted that have lacks.
func lacking(have, wanted []string) []string {
	return slices.DeleteFunc(slices.Clone(wanted), func(item string) bool { return slices.Contains(have, item) })
}

var (
	listedCommand = regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`)
	listedAliases = regexp.MustCompile(`Aliases:\n  (.*)`)
	listedFlag    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)( \S+)?  .*?(\(default [^)]*\))?$`)
)

// commandsAndFlags lists all that a program's help offers, each flag with its kind and default.
func (w *world) commandsAndFlags() (offered []string) {
	for _, listed := range listedCommand.FindAllStringSubmatch(w.ok("--help").stdout, -1) {
		command := listed[1]
		help := w.ok(command, "--help").stdout
		offered = append(offered, command)
		if aliases := listedAliases.FindStringSubmatch(help); aliases != nil {
			offered = append(offered, strings.Split(aliases[1], ", ")...)
		}
		for _, flag := range listedFlag.FindAllStringSubmatch(help, -1) {
			short, long, takesValue, byDefault := flag[1], flag[2], flag[3] != "", flag[4]
			offered = append(offered, fmt.Sprintf("%s %s, takes a value: %t %s", command, long, takesValue, byDefault))
			if short != "" {
				offered = append(offered, fmt.Sprintf("%s %s is %s", command, short, long))
			}
		}
	}
	return offered
}

func TestTheCommandsAndFlagsKeepAllOfTheRelease(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	released := w.released().commandsAndFlags()
	require.Subset(t, released, []string{"logs", "rm -y is --yes", "dev --port, takes a value: true (default 7233)"})
	require.Empty(t, lacking(w.commandsAndFlags(), released))
}

// openAPI is the part of an OpenAPI document that a client depends on.
type openAPI struct {
	Paths map[string]map[string]struct {
		Parameters []struct {
			In, Name string
			Required bool
			Schema   *schema
		}
		RequestBody body
		Responses   map[string]body
	}
	Components struct{ Schemas map[string]*schema }
}

type body struct {
	Required bool
	Content  map[string]struct{ Schema *schema }
}

type schema struct {
	Ref           string `json:"$ref"`
	Type, Default json.RawMessage
	Enum          []json.RawMessage
	Required      []string
	Properties    map[string]*schema
	Items         *schema
	OneOf         []*schema
}

// terms is a document as flat statements: what a server offers, and what it demands of a request.
type terms struct {
	document        openAPI
	offers, demands []string
}

func (w *world) terms() terms {
	var t terms
	require.NoError(w, json.Unmarshal([]byte(w.api(200, "GET /openapi.json", "")), &t.document))
	for pattern, operations := range t.document.Paths {
		for method, operation := range operations {
			route := method + " " + pattern
			t.offers = append(t.offers, route)
			for _, parameter := range operation.Parameters {
				place := fmt.Sprintf("%s: %s %s", route, parameter.In, parameter.Name)
				t.add(place, parameter.Schema, &t.demands)
				if parameter.Required {
					t.demands = append(t.demands, place+" is required")
				}
			}
			if operation.RequestBody.Required {
				t.demands = append(t.demands, route+": request is required")
			}
			for kind, content := range operation.RequestBody.Content {
				t.add(route+": request "+kind, content.Schema, &t.demands)
			}
			for status, response := range operation.Responses {
				for kind, content := range response.Content {
					t.add(route+": response "+status+" "+kind, content.Schema, &t.offers)
				}
			}
		}
	}
	return t
}

// add states a schema. A required field is a demand in a request, and an offer in a response.
func (t *terms) add(place string, s *schema, required *[]string) {
	t.offers = append(t.offers, place)
	if s == nil {
		return
	}
	if s.Ref != "" {
		s = t.document.Components.Schemas[path.Base(s.Ref)]
	}
	t.offers = append(t.offers, fmt.Sprintf("%s has type %s and default %s", place, s.Type, s.Default))
	for _, value := range s.Enum {
		t.offers = append(t.offers, fmt.Sprintf("%s may be %s", place, value))
	}
	for _, name := range s.Required {
		*required = append(*required, place+" requires "+name)
	}
	for name, property := range s.Properties {
		t.add(place+"."+name, property, required)
	}
	for _, choice := range s.OneOf {
		t.add(place, choice, required)
	}
	if s.Items != nil {
		t.add(place+"[]", s.Items, required)
	}
}

func TestTheHTTPAPIKeepsAllOfTheRelease(t *testing.T) {
	t.Parallel()
	released, today := newWorld(t, "").released().start().terms(), onProcesses(t).terms()
	require.Contains(t, released.offers, "get /status: response 200 application/json[].conversations[].memory")
	assert.Empty(t, lacking(today.offers, released.offers))

	for _, demand := range lacking(released.demands, today.demands) {
		route, _, _ := strings.Cut(demand, ": ")
		place, _, ofField := strings.Cut(demand, " requires ")
		if !ofField {
			place = route
		}
		assert.False(t, slices.Contains(released.offers, place), "a released client does not know that %s", demand)
	}
}
