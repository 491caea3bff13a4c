// Package specfile reads a spec as people write it, in YAML or JSON.
package specfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"

	"github.com/respawn/respawn/sandbox"
)

// Read reads a file, or standard input for "-". Its relative paths start in its own folder.
func Read(path string) (spec sandbox.Spec, err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return spec, sandbox.CodeInvalid.Errorf("%v", err)
		}
		defer file.Close()
	}
	text, err := io.ReadAll(io.LimitReader(file, sandbox.MaxSpecBytes+1))
	if err == nil {
		spec, err = Parse(text)
	}
	if err != nil {
		return spec, sandbox.CodeInvalid.Errorf("%s: %v", path, err)
	}
	return Anchor(spec, filepath.Dir(path)), nil
}

// Anchor makes a spec's local paths absolute.
func Anchor(spec sandbox.Spec, dir string) sandbox.Spec {
	paths := []*string{&spec.Setup, &spec.AgentConfig}
	if !spec.RepoIsURL() {
		paths = append(paths, &spec.Repo)
	}
	for _, path := range paths {
		if rest, inHome := strings.CutPrefix(*path, "~/"); inHome {
			home, _ := os.UserHomeDir() // with none, the path is reported as missing
			*path = filepath.Join(home, rest)
		}
		if *path != "" && !filepath.IsAbs(*path) {
			*path, _ = filepath.Abs(filepath.Join(dir, *path)) // the same
		}
	}
	return spec
}

// Parse reads a spec. An error names its line.
func Parse(text []byte) (spec sandbox.Spec, err error) {
	switch {
	case len(text) > sandbox.MaxSpecBytes:
		return spec, fmt.Errorf("the spec is over the limit of %s", sandbox.Size(sandbox.MaxSpecBytes))
	case bytes.Contains(text, []byte{0}) || !utf8.Valid(text):
		return spec, errors.New("it is saved as UTF-16 or in another encoding: save it as UTF-8")
	}
	clean := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(text), "\ufeff"))
	if err := refuseLookalikes(clean); err != nil {
		return spec, err
	}
	file, err := parser.ParseBytes([]byte(clean), 0)
	if err != nil {
		return spec, located(err, 1)
	}
	var bodies []ast.Node
	for _, document := range file.Docs {
		if document.Body != nil && document.Body.Type() != ast.CommentType && document.Body.Type() != ast.DirectiveType {
			bodies = append(bodies, document.Body)
		}
	}
	if len(bodies) != 1 {
		return spec, fmt.Errorf("it has %d YAML documents, where a spec is one", len(bodies))
	}
	fields, isMapping := bodies[0].(*ast.MappingNode)
	if !isMapping {
		return spec, fmt.Errorf("line %d: a spec is a list of \"field: value\" lines", lineOf(bodies[0]))
	}
	if tags := ast.Filter(ast.TagType, fields); len(tags) > 0 { // the decoder drops some and panics on others
		return spec, fmt.Errorf("line %d: a spec takes no YAML tags; put a value that starts with ! in quotes", lineOf(tags[0]))
	}
	return decode(fields)
}

// decode takes one field at a time, so that any error has a line.
func decode(fields *ast.MappingNode) (spec sandbox.Spec, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(""), yaml.Strict(), yaml.UseJSONUnmarshaler())
	for _, field := range fields.Values {
		if field.Key.GetToken().Value != "cpus" {
			ast.Walk(asWritten{}, field)
		}
		part, err := decodeField(decoder, field)
		if err == nil {
			part = part.Canonical()
			err = part.Validate()
		}
		if err != nil {
			return spec, located(err, lineOf(field.Key))
		}
		spec = spec.Merge(part)
	}
	return spec, nil
}

func decodeField(decoder *yaml.Decoder, field *ast.MappingValueNode) (part sandbox.Spec, err error) {
	alone := ast.Mapping(field.Start, false, field)
	if field.Key.GetToken().Value != "agent" || field.Value.Type() != ast.MappingType {
		err = decoder.DecodeFromNode(alone, &part)
		return part, err
	}
	// An agent's own way of decoding goes through JSON, which loses the lines and the text as typed.
	type plainAgent sandbox.Agent
	var custom struct {
		Agent plainAgent `json:"agent"`
	}
	err = decoder.DecodeFromNode(alone, &custom)
	return sandbox.Spec{Agent: sandbox.Agent(custom.Agent)}, err
}

// asWritten keeps values such as 1.10, 007 and true as the text that was typed.
type asWritten struct{}

func (v asWritten) Visit(node ast.Node) ast.Visitor {
	text := func(value *ast.Node) {
		if converted(*value) {
			*value = ast.String((*value).GetToken())
		}
	}
	switch node := node.(type) {
	case *ast.MappingValueNode:
		if converted(node.Key) {
			node.Key = ast.String(node.Key.GetToken())
		}
		text(&node.Value)
	case *ast.AnchorNode:
		text(&node.Value)
	case *ast.SequenceNode:
		for i := range node.Values {
			text(&node.Values[i])
		}
	}
	return v
}

// converted reports whether YAML would read a node as a number or a truth value.
func converted(node ast.Node) bool {
	switch node.(type) {
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.InfinityNode, *ast.NanNode:
		return true
	}
	return false
}

func lineOf(node ast.Node) int { return node.GetToken().Position.Line }

func located(err error, line int) error {
	message := err.Error()
	if precise, ok := errors.AsType[yaml.Error](err); ok && precise.GetToken() != nil {
		line, message = precise.GetToken().Position.Line, precise.GetMessage()
	}
	if _, mistyped := errors.AsType[*yaml.TypeError](err); mistyped {
		message = "this value is of the wrong kind; docs/spec.md has an example of each field"
	}
	return fmt.Errorf("line %d: %s", line, message)
}

// refuseLookalikes names what word processors and web pages put in place of plain characters. YAML
// would take them as part of a name or a value.
func refuseLookalikes(text string) error {
	for i, line := range strings.Split(text, "\n") {
		key, value, _ := strings.Cut(line, ":")
		switch value = strings.TrimLeft(value, " [{"); {
		case strings.HasPrefix(strings.TrimSpace(line), "#"):
		case strings.ContainsAny(key, "\u00a0\u200b") || strings.HasPrefix(value, "\u00a0"):
			return fmt.Errorf("line %d: it has a no-break or zero-width space; type a plain one", i+1)
		case strings.HasPrefix(value, "“") || strings.HasPrefix(value, "‘"):
			return fmt.Errorf("line %d: it has curly quotes; type straight ones", i+1)
		case strings.HasPrefix(strings.TrimLeft(line, " "), "\t") && strings.TrimSpace(line) != "" && !strings.HasPrefix(strings.TrimSpace(text), "{"):
			return fmt.Errorf("line %d: it is indented with a tab, which YAML forbids; use spaces", i+1)
		}
	}
	return nil
}
