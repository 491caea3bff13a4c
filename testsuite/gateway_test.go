package testsuite_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
)

// TestBehindTheGateway is one test, since an engine has one stand-in for the internet at a time.
func TestBehindTheGateway(t *testing.T) {
	t.Parallel()
	engine := testenv.Docker(t)
	internet, err := engine.StartInternet(standin(), t.TempDir())
	if errors.Is(err, testenv.ErrNoPrivateEngine) {
		testenv.Lack(t, testenv.ErrNoPrivateEngine.Error())
	}
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, internet.Close()) })

	shared := newInternetLab(t, internet)
	shared.startWithAgents()
	for name, test := range map[string]func(*lab){
		"real agents take turns and never hold the key":     realAgentsNeverHoldTheKey,
		"git and npm work with tokens that stay outside":    gitAndNpmWorkWithTokensOutside,
		"only what is allowed is reached, and is on record": onlyWhatIsAllowedIsReached,
		"a placeholder is good for one host and sandbox":    aPlaceholderIsGoodForOneHostAndSandbox,
		"root has no other way out once it is turned on":    rootHasNoOtherWayOut,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(shared.in(t))
		})
	}
	t.Run("it outlives workers, fails closed and is replaced", func(t *testing.T) {
		t.Parallel()
		theGatewayOutlivesWorkersAndIsReplaced(newInternetLab(t, internet))
	})
	t.Run("it uses the worker's proxy, and leaves nothing", func(t *testing.T) {
		t.Parallel()
		theGatewayUsesTheWorkersProxyAndLeavesNothing(newInternetLab(t, internet))
	})
}

const (
	apiToken = "made-up-api-token-0123456789"
	gitToken = "made-up-git-token-0123456789"
	npmToken = "made-up-npm-token-0123456789"
	// placeholderPrefix starts what a sandbox has in the place of a secret.
	placeholderPrefix = "respawn-placeholder-"
)

// newInternetLab returns a lab, not yet started, whose worker trusts the hosts of the stand-in internet.
func newInternetLab(t *testing.T, internet *testenv.Internet) *lab {
	t.Helper()
	engine := testenv.Docker(t)
	l := &lab{world: newWorld(t, engine)}
	l.modelLog = func() string { return engine.Run(t, "logs", testenv.InternetServer) }
	l.env = append(l.env, "SSL_CERT_FILE="+internet.Authority)
	l.write("secrets.env", fmt.Sprintf("%sAPI_TOKEN=%s\nGIT_TOKEN=%s\nNPM_TOKEN=%s\n",
		agentKeys, apiToken, gitToken, npmToken))
	return l
}

// in returns the lab as a subtest sees it.
func (l *lab) in(t *testing.T) *lab {
	sub := *l
	sub.world = l.world.in(t)
	return &sub
}

// fetch is a shell line that prints a page, or what went wrong, and does not fail.
func fetch(args string) string { return "curl -sS --max-time 60 " + args + " 2>&1 || true" }

// withToken is curl's option for sending what the sandbox has as API_TOKEN.
const withToken = `-H "Authorization: Bearer $API_TOKEN" `

// keysAt returns the key of each request that the stand-in internet got for a host and a path.
func (l *lab) keysAt(hostAndPath string) (keys []string) {
	l.Helper()
	for _, request := range l.everyRequest() {
		if request.Host+request.Path == hostAndPath {
			keys = append(keys, request.Key)
		}
	}
	return keys
}

// requireOnRecord looks for a connection that was refused for a reason, or that was allowed if that is "".
func (w *world) requireOnRecord(box, host string, reason sandbox.RefusalReason) {
	w.Helper()
	record := asJSON[[]sandbox.Connection](w, "egress", box)
	isOnRecord := slices.ContainsFunc(record, func(c sandbox.Connection) bool {
		return c.Host == host && c.Reason == reason && c.Allowed == (reason == "")
	})
	require.True(w, isOnRecord, "%s with the reason %q is not in %+v", host, reason, record)
}

// asRoot runs a shell line in a container, behind respawn's back.
func (w *world) asRoot(container, line string) string {
	w.Helper()
	return w.engine.Run(w, "exec", "--user=0", "--workdir="+sandbox.ProjectDir, container, "sh", "-c", line)
}

// requireOutside searches a sandbox's processes and files for secrets, and then all that respawn keeps.
func (w *world) requireOutside(box string, secrets ...string) {
	w.Helper()
	container := w.status(box).ContainerID
	// A process may end meanwhile.
	environments := w.asRoot(container, "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>&1 || true")
	// The folders that are left out are the image's gigabytes, or the kernel's.
	const search = "grep -rlsF --exclude-dir=proc --exclude-dir=sys --exclude-dir=node_modules --exclude-dir=npm-cache " +
		"-e %s / || true"
	require.Contains(w, environments, "PATH=")
	require.NotContains(w, environments, "Permission denied", "the search reads every process")
	require.Contains(w, w.asRoot(container, fmt.Sprintf(search, "dev:x:1000")), "/etc/passwd", "the search reads files")
	for _, secret := range secrets {
		require.NotContains(w, environments, secret)
		require.Empty(w, w.asRoot(container, fmt.Sprintf(search, secret)))
	}
	w.requireNoSecret(secrets...)
}
