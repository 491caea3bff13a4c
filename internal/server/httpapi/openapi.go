package httpapi

import (
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/sandbox"
)

func openAPIConfig(version string) huma.Config {
	config := huma.DefaultConfig("respawn", version)
	// The document is served, but no page for it, and answers carry no link to their schema.
	config.DocsPath = ""
	config.SchemasPath = ""
	config.CreateHooks = nil
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[sandbox.Agent](), reflect.TypeFor[agentSchema]())
	config.Transformers = append(config.Transformers, asFailure)
	return config
}

// schemaName names a type in the document. Generated clients have these names, so they do not change.
func schemaName(t reflect.Type, hint string) string {
	switch t {
	case reflect.TypeFor[api.Operation]():
		return "OperationStatus"
	case reflect.TypeFor[api.PromptAnswer]():
		return "Reply"
	}
	return huma.DefaultSchemaNamer(t, hint)
}

// agentSchema describes [sandbox.Agent], which is written as a name or as an object.
type agentSchema struct{}

func (agentSchema) Schema(huma.Registry) *huma.Schema {
	texts := &huma.Schema{Type: huma.TypeArray, Items: &huma.Schema{Type: huma.TypeString}}
	custom := &huma.Schema{
		Type:                 huma.TypeObject,
		AdditionalProperties: false,
		Properties: map[string]*huma.Schema{
			"command":       texts,
			"state_env":     {Type: huma.TypeString},
			"session_files": texts,
		},
	}
	return &huma.Schema{
		Description: "claude, codex, gemini or scripted; or any ACP agent",
		OneOf:       []*huma.Schema{{Type: huma.TypeString}, custom},
	}
}

// asFailure gives huma's own errors the shape of all others.
func asFailure(_ huma.Context, _ string, body any) (any, error) {
	model, ok := body.(*huma.ErrorModel)
	if !ok {
		return body, nil
	}
	problems := []string{model.Detail}
	for _, detail := range model.Errors {
		problems = append(problems, strings.TrimPrefix(detail.Location+": "+detail.Message, ": "))
	}
	return api.Failure{Cause: &sandbox.Error{Code: sandbox.CodeInvalid, Message: strings.Join(problems, "; ")}}, nil
}
