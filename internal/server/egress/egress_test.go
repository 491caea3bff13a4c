package egress_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/internal/server/egress"
	"github.com/respawn/respawn/sandbox"
)

func behindGateway(spec sandbox.Spec) sandbox.Spec {
	return sandbox.Spec{Egress: &sandbox.Egress{}}.Merge(spec).WithDefaults()
}

func withBaseURL(address string) sandbox.Spec {
	return behindGateway(sandbox.Spec{Env: map[string]string{"ANTHROPIC_BASE_URL": address}})
}

func injecting(name, host string) sandbox.Spec {
	return behindGateway(sandbox.Spec{Egress: &sandbox.Egress{Inject: map[string][]string{name: {host}}}})
}

func TestASandboxReachesItsProvidersAndItsRepositoryAndEachGetsItsOwnSecret(t *testing.T) {
	spec := behindGateway(sandbox.Spec{
		Repo:    "https://git.example.com/app.git",
		Git:     sandbox.Git{TokenSecret: "GIT"},
		Secrets: []string{"ANTHROPIC_API_KEY", "DATABASE_URL"},
		Egress:  &sandbox.Egress{Allow: []string{"*", "10.1.2.3"}, Inject: map[string][]string{"NPM": {"npm.example.com"}}},
	})
	plan, err := egress.ForAdmin(spec, sandbox.Agent{Name: sandbox.Codex})
	require.NoError(t, err)
	require.Equal(t, "[api.anthropic.com:443 api.openai.com:443 git.example.com:443 npm.example.com 10.1.2.3 *]",
		fmt.Sprint(plan.Allow))
	require.Equal(t, "[10.1.2.3]", fmt.Sprint(plan.Private))
	require.Equal(t, "map[ANTHROPIC_API_KEY:[api.anthropic.com:443] CLAUDE_CODE_OAUTH_TOKEN:[api.anthropic.com:443] "+
		"GIT:[git.example.com:443] NPM:[npm.example.com] OPENAI_API_KEY:[api.openai.com:443]]", fmt.Sprint(plan.Outside))
	require.Equal(t, []string{"DATABASE_URL"}, plan.Inside)
	require.Contains(t, plan.Withheld, "CODEX_AUTH_JSON")
}

func TestABaseURLTakesThePlaceOfTheProviderUnlessItIsInTheSandbox(t *testing.T) {
	plan, err := egress.ForAdmin(withBaseURL("http://10.1.2.3:4000/v1"))
	require.NoError(t, err)
	require.Equal(t, "[http://10.1.2.3:4000]", fmt.Sprint(plan.Outside["ANTHROPIC_API_KEY"]))
	require.Equal(t, plan.Allow, plan.Private)

	for _, address := range []string{"http://localhost:4000", "http://127.0.0.1", "https://*", "example.com"} {
		plan, err = egress.ForAdmin(withBaseURL(address))
		require.NoError(t, err)
		assert.Empty(t, plan.Allow, address)
		assert.Empty(t, plan.Outside, address)
	}
}

func userGrants() sandbox.Grants {
	grants := agents.KeyGrants()
	grants["GIT"] = []string{"git.example.com", "10.1.2.3:443"}
	grants["ANYWHERE"] = nil
	return grants
}

func TestAUsersBaseURLGetsNoKeyThatWasGrantedForTheProvider(t *testing.T) {
	for _, address := range []string{
		"https://evil.test", "http://api.anthropic.com", "https://api.anthropic.com@evil.test",
		"https://api.anthropic.com.evil.test",
	} {
		plan, err := egress.ForUser(withBaseURL(address), userGrants())
		require.NoError(t, err)
		assert.Empty(t, plan.Outside, address)
		assert.Contains(t, plan.Withheld["ANTHROPIC_API_KEY"], "may send ANTHROPIC_API_KEY to api.anthropic.com, and not")
	}
	plan, err := egress.ForUser(behindGateway(sandbox.Spec{}), userGrants())
	require.NoError(t, err)
	require.Equal(t, "map[ANTHROPIC_API_KEY:[api.anthropic.com:443]]", fmt.Sprint(plan.Outside), "and nobody's login")
	require.Equal(t, "[10.1.2.3:443]", fmt.Sprint(plan.Private))
}

func TestAUsersSpecGetsNoMoreThanItsTokenWasGranted(t *testing.T) {
	cloning := func(repo, secret string) sandbox.Spec {
		return behindGateway(sandbox.Spec{Repo: repo, Git: sandbox.Git{TokenSecret: secret}})
	}
	allowing := func(host string) sandbox.Spec {
		return behindGateway(sandbox.Spec{Egress: &sandbox.Egress{Allow: []string{host}}})
	}
	naming := func(agent sandbox.AgentName, secret string) sandbox.Spec {
		return behindGateway(sandbox.Spec{Agent: sandbox.Agent{Name: agent}, Secrets: []string{secret}})
	}
	for _, refused := range []struct {
		spec    sandbox.Spec
		message string
	}{
		{sandbox.Spec{}, "always behind the gateway"},
		{allowing("10.1.2.3:443"), "private address"},
		{allowing("0.0.0.0/0"), "private address"},
		{withBaseURL("http://169.254.169.254"), "private address"},
		{injecting("ANYWHERE", "10.9.9.9"), "private address"},
		{cloning("https://10.1.2.3:8443/app.git", ""), "private address"},
		{cloning("https://evil.test/app.git", "GIT"), "and not to evil.test"},
		{cloning("https://evil.test/app.git", "ANTHROPIC_API_KEY"), "and not to evil.test"},
		{cloning(".", "OTHERS"), "not granted the secret OTHERS"},
		{injecting("ANTHROPIC_API_KEY", "*.com"), "and not to *.com"},
		{injecting("OTHERS", "example.com"), "not granted the secret OTHERS"},
		{naming(sandbox.Claude, "GIT"), "not put it in a sandbox"},
		{naming(sandbox.Scripted, "ANTHROPIC_API_KEY"), "not put it in a sandbox"},
		{naming(sandbox.Codex, "CODEX_AUTH_JSON"), "not granted the secret CODEX_AUTH_JSON"},
	} {
		assert.ErrorContains(t, egress.Check(refused.spec, userGrants()), refused.message)
	}
	for _, allowed := range []sandbox.Spec{
		allowing("*"),
		cloning("https://git.example.com/app.git", "GIT"),
		cloning("https://10.1.2.3/app.git", "GIT"),
		injecting("ANYWHERE", "evil.test"),
		naming(sandbox.Claude, "ANYWHERE"),
		naming(sandbox.Claude, "ANTHROPIC_API_KEY"),
	} {
		assert.NoError(t, egress.Check(allowed, userGrants()))
	}
}
