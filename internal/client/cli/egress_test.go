package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/sandbox"
)

func TestEgressFoldsRepeatsAndPrintsCommandsToPaste(t *testing.T) {
	var printed strings.Builder
	a := &app{stdout: display.Screen{Writer: &printed}}
	spec := sandbox.Spec{Egress: &sandbox.Egress{Allow: []string{"*:443", "*.a.test"}}}
	box := sandbox.Sandbox{Name: "web", Owner: sandbox.AdminName, Spec: spec}
	a.printEgress(box, []sandbox.Connection{
		{Host: "npm.test", Port: 443, Allowed: true, Rule: "*:443"},
		{Host: "provider.test", Port: 443, Allowed: true, Rule: "provider.test:443"},
		{Host: "npm.test", Port: 443, Allowed: true, Rule: "*:443"},
		{Host: "git.test", Port: 22, Reason: sandbox.RefusedUnlisted},
		{Host: "wiki.test", Port: 443, Rule: "*:443", Reason: sandbox.RefusedPrivate, Address: "10.0.0.7"},
		{Host: "a\n\x1b[2J,*", Port: 80, Reason: sandbox.RefusedUnlisted},
	})
	require.Equal(t, `RESULT   HOST               TIMES  LAST  WHY
allowed  provider.test:443  1      -     matches provider.test:443
allowed  npm.test:443       2      -     matches *:443
refused  git.test:22        1      -     it is not in the allowlist
refused  wiki.test:443      1      -     it led to the private address 10.0.0.7
refused  "a\n\x1b[2J,*":80  1      -     it is not in the allowlist

To allow what is still refused, less any host that you do not trust:
  respawn set web --allow git.test:22

These lead into a private network, so only an admin can allow them:
  respawn set web --allow 10.0.0.7:443

In place of *, this would have been enough:
  --allow '*.a.test,npm.test'
To switch to that now:
  respawn set web --unset 'egress.allow.*:443' --allow npm.test
`, printed.String())
}
