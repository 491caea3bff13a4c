package openssh

import (
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/respawn/respawn/internal/home"
)

const knownHostsFile = "known_hosts"

// Trust makes a key the only one that the home's known_hosts file has for a host. OpenSSH reads that file only once
// the server has spoken, so a ProxyCommand that calls Trust first is in time for its own connection.
func Trust(dir home.Dir, host string, key ssh.PublicKey) error {
	entry := host + " " + strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
	isReplaced := func(line string) bool { return line == "" || strings.HasPrefix(line, host+" ") }
	return dir.Update(knownHostsFile, func(text string) string {
		others := slices.DeleteFunc(strings.Split(text, "\n"), isReplaced)
		return strings.Join(append(others, entry), "\n")
	})
}
