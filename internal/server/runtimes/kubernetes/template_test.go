package kubernetes

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/sandbox"
)

func templateFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "pod.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestATemplateIsReadAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"spec:\n  runtimeClassName: gvisor\n",
		"\ufeff---\r\napiVersion: v1\r\nkind: Pod\r\nmetadata: {name: any}\r\nspec:\r\n  runtimeClassName: gvisor",
		`{"spec": {"runtimeClassName": "gvisor"}}`,
	} {
		template, err := readTemplate(templateFile(t, text))
		require.NoError(t, err, text)
		require.Equal(t, new("gvisor"), template.Spec.RuntimeClassName)
	}
}

func TestATemplateThatWouldBeIgnoredOrUnsafeIsRefused(t *testing.T) {
	t.Parallel()
	for text, message := range map[string]string{
		"nodeSelector: {pool: agents}":               `under spec: json: unknown field "nodeSelector"`,
		"spec: {runtimeClass: gvisor}":               `unknown field "runtimeClass"`,
		"spec: {}\n---\nspec: {}":                    "has 2 documents",
		"# to do\n":                                  "has 0 documents",
		"kind: Service":                              "must be Pod",
		"spec: {hostPID: true}":                      "cannot share its processes",
		"spec: {shareProcessNamespace: true}":        "cannot share its processes",
		"spec: {hostNetwork: true}":                  "no NetworkPolicy applies",
		"spec: {automountServiceAccountToken: true}": "no service account's token",
		"spec: {containers: [{name: main}]}":         "the sandbox's own is named sandbox",
	} {
		_, err := readTemplate(templateFile(t, text))
		require.ErrorContains(t, err, message)
		require.Equal(t, sandbox.CodeInvalid, sandbox.CodeOf(err))
	}
}
