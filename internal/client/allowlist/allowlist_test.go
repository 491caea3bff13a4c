package allowlist_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/client/allowlist"
	"github.com/respawn/respawn/sandbox"
)

func unlisted(host string, port uint16) sandbox.Connection {
	return sandbox.Connection{Host: host, Port: port, Reason: sandbox.RefusedUnlisted}
}

func private(host, rule, address string) sandbox.Connection {
	return sandbox.Connection{Host: host, Port: 443, Rule: rule, Reason: sandbox.RefusedPrivate, Address: address}
}

func allowed(host string, port uint16, rule string) sandbox.Connection {
	return sandbox.Connection{Host: host, Port: port, Allowed: true, Rule: rule}
}

func TestOnlyWhatIsStillRefusedIsMissing(t *testing.T) {
	connections := []sandbox.Connection{
		unlisted("pypi.test", 80), unlisted("pypi.test", 443), unlisted("db.test", 5432), unlisted("2001:db8::1", 22),
		unlisted("listed.since.test", 443), unlisted("injected.test", 443),
		unlisted("provider.test", 443), allowed("provider.test", 443, "provider.test"),
		{Host: "smuggled.test", Port: 443, Reason: sandbox.RefusedOtherHost},
	}
	egress := sandbox.Egress{Allow: []string{"*.since.test"}, Inject: map[string][]string{"KEY": {"injected.test"}}}
	want := allowlist.Missing{Public: []string{"[2001:db8::1]:22", "db.test:5432", "pypi.test"}}
	require.Equal(t, want, allowlist.FindMissing(connections, egress))
}

func TestAPrivateAddressIsMissingWithItsPort(t *testing.T) {
	connections := []sandbox.Connection{
		private("listed.test", "listed.test", "10.0.0.1"),
		private("both-listed-since.test", "*.test", "10.9.0.1"),
		unlisted("10.0.0.3", 80),
		private("169.254.0.1", "", ""),
	}
	egress := sandbox.Egress{Allow: []string{"listed.test", "both-listed-since.test", "10.9.0.0/16"}}
	want := allowlist.Missing{Private: []string{"10.0.0.1:443", "10.0.0.3:80"}}
	require.Equal(t, want, allowlist.FindMissing(connections, egress))

	workersOwn := []sandbox.Connection{private("worker.test", "*", "203.0.113.7")}
	missing := allowlist.FindMissing(workersOwn, sandbox.Egress{Allow: []string{"*"}})
	require.Equal(t, []string{"203.0.113.7:443"}, missing.Private)
}

func TestAReplacementHasWhatOnlyTheStarAllowed(t *testing.T) {
	connections := []sandbox.Connection{
		allowed("provider.test", 443, "provider.test:443"),
		allowed("npm.test", 443, "*"), allowed("npm.test", 80, "*"), allowed("git.test", 22, "*:22"),
		allowed("listed.since.test", 443, "*"),
		private("inside.test", "*", "10.0.0.1"),
	}
	want := allowlist.Replacement{
		Remove: []string{"*", "*:22"},
		Keep:   []string{"*.since.test"},
		Add:    []string{"git.test:22", "npm.test"},
	}
	egress := sandbox.Egress{Allow: []string{"*", "*.since.test", "*:22"}}
	require.Equal(t, want, allowlist.FindReplacement(connections, egress))
}

func TestWhatIsNoSingleHostNeverBecomesARule(t *testing.T) {
	for _, host := range []string{"*", "*.test", "a.test,*", "0.0.0.0/0", "--replace", "a b", "$(id)", "\x1b[2J", ""} {
		require.Zero(t, allowlist.FindMissing([]sandbox.Connection{unlisted(host, 443)}, sandbox.Egress{}), host)
		everyHost := sandbox.Egress{Allow: []string{"*"}}
		require.Empty(t, allowlist.FindReplacement([]sandbox.Connection{allowed(host, 443, "*")}, everyHost).Add, host)
	}
}
