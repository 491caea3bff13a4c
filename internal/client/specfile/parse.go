package specfile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"

	"github.com/respawn/respawn/sandbox"
)

const (
	byteOrderMark  = "\ufeff"
	noBreakSpace   = "\u00a0"
	zeroWidthSpace = "\u200b"
)

// Parse reads a spec. An error names its line.
func Parse(text []byte) (sandbox.Spec, error) {
	if len(text) > sandbox.MaxSpecBytes {
		return sandbox.Spec{}, fmt.Errorf("the spec is over the limit of %s", sandbox.Size(sandbox.MaxSpecBytes))
	}
	if bytes.Contains(text, []byte{0}) || !utf8.Valid(text) {
		return sandbox.Spec{}, errors.New("it is saved as UTF-16 or in another encoding: save it as UTF-8")
	}
	clean := strings.TrimPrefix(string(text), byteOrderMark)
	clean = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(clean)
	if err := refuseLookalikes(clean); err != nil {
		return sandbox.Spec{}, err
	}
	if err := refuseBareStar(clean); err != nil {
		return sandbox.Spec{}, err
	}
	fields, err := parseFields(clean)
	if err != nil {
		return sandbox.Spec{}, err
	}
	return decode(fields)
}

// refuseLookalikes names what word processors and web pages put in place of plain characters. YAML
// would take them as part of a name or a value.
func refuseLookalikes(text string) error {
	isJSON := strings.HasPrefix(strings.TrimSpace(text), "{")
	for i, line := range strings.Split(text, "\n") {
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		key, value, _ := strings.Cut(line, ":")
		value = strings.TrimLeft(value, " [{")
		switch {
		case strings.ContainsAny(key, noBreakSpace+zeroWidthSpace) || strings.HasPrefix(value, noBreakSpace):
			return fmt.Errorf("line %d: it has a no-break or zero-width space; type a plain one", i+1)
		case strings.HasPrefix(value, "“") || strings.HasPrefix(value, "‘"):
			return fmt.Errorf("line %d: it has curly quotes; type straight ones", i+1)
		case !isJSON && isIndentedWithTab(line):
			return fmt.Errorf("line %d: it is indented with a tab, which YAML forbids; use spaces", i+1)
		}
	}
	return nil
}

func isIndentedWithTab(line string) bool {
	return strings.TrimSpace(line) != "" && strings.HasPrefix(strings.TrimLeft(line, " "), "\t")
}

// refuseBareStar explains an unquoted *. The parser would take whatever comes next for the name of an alias.
func refuseBareStar(text string) error {
	for _, star := range lexer.Tokenize(text) {
		if star.Type != token.AliasType {
			continue
		}
		name := star.Next
		if name == nil || name.Position.Line != star.Position.Line || name.Indicator != token.NotIndicator {
			return fmt.Errorf(`line %d: a * needs quotes around it, as in ["*"]`, star.Position.Line)
		}
	}
	return nil
}

// parseFields returns the top-level mapping of a text that must be one YAML document.
func parseFields(text string) (*ast.MappingNode, error) {
	file, err := parser.ParseBytes([]byte(text), 0)
	if err != nil {
		return nil, withLine(err, 1)
	}
	var bodies []ast.Node
	for _, document := range file.Docs {
		body := document.Body
		if body != nil && body.Type() != ast.CommentType && body.Type() != ast.DirectiveType {
			bodies = append(bodies, body)
		}
	}
	if len(bodies) != 1 {
		return nil, fmt.Errorf("it has %d YAML documents, where a spec is one", len(bodies))
	}
	fields, isMapping := bodies[0].(*ast.MappingNode)
	if !isMapping {
		return nil, fmt.Errorf("line %d: a spec is a list of \"field: value\" lines", lineOf(bodies[0]))
	}
	// Tags are refused because the decoder drops some and panics on others.
	if tags := ast.Filter(ast.TagType, fields); len(tags) > 0 {
		line := lineOf(tags[0])
		return nil, fmt.Errorf("line %d: a spec takes no YAML tags; put a value that starts with ! in quotes", line)
	}
	return fields, nil
}

// decode takes one field at a time, so that any error has a line.
func decode(fields *ast.MappingNode) (sandbox.Spec, error) {
	decoder := yaml.NewDecoder(strings.NewReader(""), yaml.Strict(), yaml.UseJSONUnmarshaler())
	var spec sandbox.Spec
	for _, field := range fields.Values {
		if nameOf(field) != "cpus" { // Every other field is read from text.
			ast.Walk(scalarsToStrings{}, field)
		}
		if nameOf(field) == "install" {
			if err := checkInstallShape(field); err != nil {
				return sandbox.Spec{}, err
			}
		}
		part, err := decodeField(decoder, field)
		if err != nil {
			return sandbox.Spec{}, withLine(err, lineOf(field.Key))
		}
		spec = spec.Merge(part.Canonical())
		if err := spec.Validate(); err != nil {
			return sandbox.Spec{}, withLine(err, lineOf(field.Key))
		}
	}
	return spec, nil
}

// checkInstallShape explains the two short forms that setup and other tools would lead a user to try.
func checkInstallShape(install *ast.MappingValueNode) error {
	switch value := install.Value.(type) {
	case *ast.StringNode, *ast.LiteralNode, *ast.SequenceNode:
		return fmt.Errorf("line %d: install takes the path of a script and a list of files, "+
			"as in install: {script: ./install.sh, key: [package-lock.json]}", lineOf(install.Key))
	case *ast.MappingNode:
		for _, field := range value.Values {
			if nameOf(field) == "key" && field.Value.Type() == ast.StringType {
				return fmt.Errorf("line %d: install.key is a list, as in key: [package-lock.json]", lineOf(field.Key))
			}
		}
	}
	return nil
}

// decodeField returns a spec that has only the one field set.
func decodeField(decoder *yaml.Decoder, field *ast.MappingValueNode) (sandbox.Spec, error) {
	mapping := ast.Mapping(field.Start, false, field)
	if nameOf(field) == "agent" && field.Value.Type() == ast.MappingType {
		return decodeCustomAgent(decoder, mapping)
	}
	switch nameOf(field) {
	case "egress":
		egress, err := decodeEgress(decoder, field.Value)
		return sandbox.Spec{Egress: egress}, err
	case "gateway", "allow", "inject":
		return sandbox.Spec{}, fmt.Errorf(
			"unknown field %q: the gateway's settings go under egress, as in %s", nameOf(field), egressExample)
	}
	var part sandbox.Spec
	err := decoder.DecodeFromNode(mapping, &part)
	return part, err
}

// decodeCustomAgent decodes into a copy of [sandbox.Agent] that has no methods. The type's own way of decoding goes
// through JSON, which loses the line numbers and the text as it was typed.
func decodeCustomAgent(decoder *yaml.Decoder, mapping *ast.MappingNode) (sandbox.Spec, error) {
	type plainAgent sandbox.Agent
	var custom struct {
		Agent plainAgent `json:"agent"`
	}
	err := decoder.DecodeFromNode(mapping, &custom)
	return sandbox.Spec{Agent: sandbox.Agent(custom.Agent)}, err
}

// scalarsToStrings is a visitor that keeps values such as 1.10, 007 and true as the text that was typed.
type scalarsToStrings struct{}

func (v scalarsToStrings) Visit(node ast.Node) ast.Visitor {
	switch node := node.(type) {
	case *ast.MappingValueNode:
		if isNumberOrBool(node.Key) {
			node.Key = ast.String(node.Key.GetToken())
		}
		node.Value = asString(node.Value)
	case *ast.AnchorNode:
		node.Value = asString(node.Value)
	case *ast.SequenceNode:
		for i, value := range node.Values {
			node.Values[i] = asString(value)
		}
	}
	return v
}

// asString returns a number or a truth value as a string, and any other node as it is.
func asString(node ast.Node) ast.Node {
	if isNumberOrBool(node) {
		return ast.String(node.GetToken())
	}
	return node
}

func isNumberOrBool(node ast.Node) bool {
	switch node.(type) {
	case *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.InfinityNode, *ast.NanNode:
		return true
	}
	return false
}

func nameOf(field *ast.MappingValueNode) string { return field.Key.GetToken().Value }

func lineOf(node ast.Node) int { return node.GetToken().Position.Line }

// withLine rewords an error to start with a line number: its own if it has one, and otherwise the one given.
func withLine(err error, line int) error {
	message := err.Error()
	if yamlErr, ok := errors.AsType[yaml.Error](err); ok && yamlErr.GetToken() != nil {
		line = yamlErr.GetToken().Position.Line
		message = yamlErr.GetMessage()
	}
	if _, wrongType := errors.AsType[*yaml.TypeError](err); wrongType {
		message = "this value is of the wrong kind; docs/spec.md has an example of each field"
	}
	if strings.HasPrefix(message, "could not find alias") {
		message += "; a pattern that starts with * needs quotes around it"
	}
	return fmt.Errorf("line %d: %s", line, message)
}
