package openssh_test

import (
	"crypto/ed25519"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/respawn/respawn/internal/client/openssh"
	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/home"
)

func TestTheConfigOfARemoteWorkerHasItsURLAndSaysWhereTheTokenGoes(t *testing.T) {
	text, err := openssh.Config{Program: "/bin/respawn", Home: "/state", URL: "https://w.test", Sandbox: "web"}.Text()
	require.NoError(t, err)
	require.Contains(t, text, "\nHost web.respawn *.respawn\n")
	require.Contains(t, text, "env RESPAWN_HOME=/state RESPAWN_URL=https://w.test /bin/respawn ssh --stdio '%h'\n")
	require.Regexp(t, `(?s)RESPAWN_TOKEN.*/state/url.*/state/token`, text)
}

func TestAPathThatAConfigCannotHoldIsRefused(t *testing.T) {
	for _, dir := range []home.Dir{"/two\nlines", "/${NAME}"} {
		_, err := openssh.Config{Program: "/bin/respawn", Home: dir}.Text()
		require.ErrorContains(t, err, "cannot hold")
	}
}

func newKey(t *testing.T) ssh.PublicKey {
	public, _, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	key, err := ssh.NewPublicKey(public)
	require.NoError(t, err)
	return key
}

func TestEachHostIsKnownByItsNewestKeyAlone(t *testing.T) {
	dir := home.Dir(t.TempDir() + "/new")
	old, key := newKey(t), newKey(t)
	host := func(i int) string { return fmt.Sprintf("web%d.respawn", i) }
	require.NoError(t, openssh.Trust(dir, host(0), old))
	const hosts = 8
	var connecting sync.WaitGroup
	for i := range hosts {
		connecting.Go(func() { assert.NoError(t, openssh.Trust(dir, host(i), key)) })
	}
	connecting.Wait()

	check, err := knownhosts.New(dir.Path("known_hosts"))
	require.NoError(t, err)
	for i := range hosts {
		require.NoError(t, check(host(i)+":22", &net.TCPAddr{}, key))
		require.Error(t, check(host(i)+":22", &net.TCPAddr{}, old))
	}
}

func TestTheConfigSaysHowToPutItAheadOfAUsersOwnSettings(t *testing.T) {
	text, err := openssh.Config{Program: "/bin/respawn", Home: "/state"}.Text()
	require.NoError(t, err)
	advice := regexp.MustCompile(`"Include ~/\.ssh/(\S+)" the first line of ~/\.ssh/config`).FindStringSubmatch(text)
	require.NotNil(t, advice, text)

	dir := t.TempDir()
	included, config := filepath.Join(dir, advice[1]), filepath.Join(dir, "config")
	const usersOwn = "User ann\nHost *\n  ForwardAgent yes\n  StrictHostKeyChecking no\n"
	require.NoError(t, os.WriteFile(included, []byte(text), 0o600))
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, "Include %q\n%s", included, usersOwn), 0o600))
	for host, want := range map[string][]string{
		"web.respawn": {"user ann", "forwardagent no", "stricthostkeychecking true"},
		"other.test":  {"user ann", "forwardagent yes", "stricthostkeychecking false"},
	} {
		// With -G, ssh prints its settings and connects to nothing.
		settings, err := exec.CommandContext(t.Context(), testenv.Program(t, "ssh"), "-G", "-F", config, host).Output()
		require.NoError(t, err)
		require.Subset(t, strings.Split(string(settings), "\n"), want)
	}
}
