package specfile

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"

	"github.com/respawn/respawn/sandbox"
)

const egressExample = `egress: {allow: [example.com, "*.example.org"], inject: {API_TOKEN: [api.example.com]}}`

// SplitHosts returns the hosts of texts that may each have several, between commas or spaces.
func SplitHosts(texts ...string) []string {
	isSeparator := func(r rune) bool { return r == ',' || unicode.IsSpace(r) }
	var hosts []string
	for _, text := range texts {
		hosts = append(hosts, strings.FieldsFunc(text, isSeparator)...)
	}
	return hosts
}

// decodeEgress never returns nil without an error, since whoever names the field wants the gateway.
func decodeEgress(decoder *yaml.Decoder, node ast.Node) (*sandbox.Egress, error) {
	switch value := node.(type) {
	case *ast.AnchorNode:
		return decodeEgress(decoder, value.Value)
	case *ast.NullNode:
		return &sandbox.Egress{}, nil
	case *ast.StringNode:
		if slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(value.Value)) {
			return &sandbox.Egress{}, nil
		}
	case *ast.MappingNode:
		return decodeEgressFields(decoder, value)
	}
	return nil, fmt.Errorf("egress turns the gateway on, and takes {} or its fields, as in %s; "+
		"for no gateway, leave it out, and give set --gateway=false", egressExample)
}

func decodeEgressFields(decoder *yaml.Decoder, fields *ast.MappingNode) (*sandbox.Egress, error) {
	for _, field := range fields.Values {
		switch nameOf(field) {
		case "allow":
			field.Value = asList(field.Value)
		case "inject":
			if err := listInjectedHosts(field.Value); err != nil {
				return nil, err
			}
		}
	}
	var egress sandbox.Egress
	if err := decoder.DecodeFromNode(fields, &egress); err != nil {
		return nil, err
	}
	egress.Allow = SplitHosts(egress.Allow...)
	for name, hosts := range egress.Inject {
		egress.Inject[name] = SplitHosts(hosts...)
	}
	return &egress, nil
}

// listInjectedHosts makes a list of each secret's hosts, and explains the forms that --inject would lead a user to try.
func listInjectedHosts(inject ast.Node) error {
	switch inject := inject.(type) {
	case *ast.StringNode, *ast.SequenceNode:
		return fmt.Errorf("egress.inject has the hosts of each secret under its name, as in %s", egressExample)
	case *ast.MappingNode:
		for _, secret := range inject.Values {
			secret.Value = asList(secret.Value)
		}
	}
	return nil
}

// asList returns a text as a list of one, and any other node as it is.
func asList(node ast.Node) ast.Node {
	if node.Type() != ast.StringType && node.Type() != ast.LiteralType {
		return node
	}
	list := ast.Sequence(node.GetToken(), true)
	list.Values = []ast.Node{node}
	return list
}
