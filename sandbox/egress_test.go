package sandbox_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/sandbox"
)

func rule(t *testing.T, text string) sandbox.HostRule {
	t.Helper()
	parsed, err := sandbox.ParseHostRule(text)
	require.NoError(t, err)
	return parsed
}

func TestARuleHasOneFormHoweverItIsTyped(t *testing.T) {
	for typed, form := range map[string]string{
		"Docs.Example.COM.":    "docs.example.com",
		"https://example.com/": "example.com:443",
		"http://example.com":   "http://example.com:80",
		"*.Example.org:8443":   "*.example.org:8443",
		"*":                    "*",
		"*:22":                 "*:22",
		"10.1.2.3:4000":        "10.1.2.3:4000",
		"10.1.2.3/16":          "10.1.0.0/16",
		"10.0.0.0/8:5432":      "10.0.0.0/8:5432",
		"[FD00::1]:80":         "[fd00::1]:80",
		"fd00::1":              "fd00::1",
		"::ffff:10.1.2.3":      "10.1.2.3",
	} {
		assert.Equal(t, form, rule(t, typed).String())
		assert.Equal(t, rule(t, typed), rule(t, form))
	}
}

func TestWhatIsNoRuleIsRefused(t *testing.T) {
	for _, text := range []string{
		"", "example.com/path", "https://example.com/v1", "a*.example.com", "*example.com", "*.*.com", "*.10.1.2.3",
		"example.com:0", "example.com:70000", "example.com:", "ssh://example.com", "bücher.example", "a b", "0x7f.1",
		"127.1", "fe80::1%eth0", "a.com,b.com",
	} {
		_, err := sandbox.ParseHostRule(text)
		assert.Equal(t, sandbox.CodeInvalid, sandbox.CodeOf(err), text)
	}
	_, err := sandbox.ParseHostRule("https://me:hunter2@example.com")
	require.Error(t, err)
	require.NotContains(t, err.Error(), "hunter2")
}

func TestARuleMatchesNoMoreThanItNames(t *testing.T) {
	for _, c := range []struct {
		rule, host string
		matches    bool
	}{
		{"example.com", "example.com", true},
		{"example.com", "www.example.com", false},
		{"example.com:80", "example.com", false},
		{"*.example.com", "a.b.example.com", true},
		{"*.example.com", "example.com", false},
		{"*.example.com", "badexample.com", false},
		{"*", "example.com", true},
		{"*", "203.0.113.7", true},
		{"*", "169.254.169.254", false},
		{"10.1.0.0/16", "10.1.2.3", true},
		{"10.1.0.0/16", "10.2.0.1", false},
		{"10.1.0.0/16", "example.com", false},
	} {
		assert.Equal(t, c.matches, rule(t, c.rule).Matches(c.host, 443), c)
	}
}

func TestARuleCoversOnlyThoseThatPermitNoMore(t *testing.T) {
	for pair, covers := range map[[2]string]bool{
		{"example.com", "https://example.com"}:       true,
		{"example.com", "http://example.com"}:        false,
		{"example.com:443", "example.com"}:           false,
		{"http://example.com", "http://example.com"}: true,
		{"*.example.com", "*.a.example.com"}:         true,
		{"*.example.com", "*.com"}:                   false,
		{"a.example.com", "*.example.com"}:           false,
		{"*", "10.1.2.3"}:                            false,
		{"10.0.0.0/8", "10.1.0.0/16"}:                true,
		{"10.0.0.0/16", "10.0.0.0/8"}:                false,
		{"10.0.0.0/8", "example.com"}:                false,
		{"example.com", "10.1.2.3"}:                  false,
	} {
		assert.Equal(t, covers, rule(t, pair[0]).Covers(rule(t, pair[1])), pair)
	}
}

func TestEveryWayToWriteAnAddressThatIsNotPublicIsPrivate(t *testing.T) {
	for _, address := range []string{
		"0.0.0.0", "127.0.0.2", "10.0.0.1", "172.31.0.1", "192.168.1.1", "169.254.169.254", "100.100.100.200",
		"255.255.255.255", "::", "::1", "::ffff:127.0.0.1", "fe80::1%eth0", "fd00:ec2::254", "64:ff9b::a9fe:a9fe",
		"2002:7f00:1::",
	} {
		assert.True(t, sandbox.IsPrivateAddress(netip.MustParseAddr(address)), address)
	}
	for _, address := range []string{"203.0.113.7", "172.32.0.1", "2001:db8::1", "64:ff9b::cb00:7107"} {
		assert.False(t, sandbox.IsPrivateAddress(netip.MustParseAddr(address)), address)
	}
	assert.True(t, rule(t, "8.0.0.0/5").IsPrivate(), "it has 10.0.0.0/8 in it")
}

func TestEgressIsAddedToAndTakenFromWithoutChangingTheSpecThatWasGiven(t *testing.T) {
	first := sandbox.Spec{Egress: &sandbox.Egress{Allow: []string{"a.test"}, Inject: map[string][]string{"A": {"a.test"}}}}
	change := sandbox.Spec{Egress: &sandbox.Egress{Allow: []string{"A.test", "https://b.test"}}}
	merged := first.Merge(change.Canonical()).Merge(sandbox.Spec{})
	require.Equal(t, []string{"a.test", "b.test:443"}, merged.Egress.Allow)

	less, err := merged.Without([]string{"egress.allow.https://B.test", "egress.inject.A"})
	require.NoError(t, err)
	require.Equal(t, []string{"a.test"}, less.Egress.Allow)
	require.Empty(t, less.Egress.Inject)
	require.Len(t, merged.Egress.Allow, 2)
	require.Len(t, first.Egress.Inject, 1)

	less, err = merged.Without([]string{"egress.allow.b.test", "egress.allow.a.test:80"})
	require.NoError(t, err)
	require.Equal(t, []string{"a.test"}, less.Egress.Allow)

	_, err = merged.Without([]string{"egress.alow"})
	require.Error(t, err)
}

func TestASpecThatTheGatewayCannotServeIsRefused(t *testing.T) {
	inject := func(hosts ...string) *sandbox.Egress {
		return &sandbox.Egress{Inject: map[string][]string{"KEY": hosts}}
	}
	for message, spec := range map[string]sandbox.Spec{
		"joins no network":          {Egress: &sandbox.Egress{}, Network: "backend"},
		"https:// URL":              {Egress: &sandbox.Egress{}, Repo: "git@example.com:app.git"},
		"name the hosts that get":   {Egress: inject()},
		"as in KEY=api.example.com": {Egress: inject("*")},
		"take it out of one":        {Egress: inject("a.test"), Secrets: []string{"KEY"}},
	} {
		assert.ErrorContains(t, spec.Validate(), message)
	}
}
