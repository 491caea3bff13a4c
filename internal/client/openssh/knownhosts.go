package openssh

import (
	"os"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"golang.org/x/crypto/ssh"

	"github.com/respawn/respawn/internal/home"
)

const knownHostsFile = "known_hosts"

// Trust makes a key the only one that the home's known_hosts file has for a host. OpenSSH reads that file only once
// the server has spoken, so a ProxyCommand that calls Trust first is in time for its own connection.
func Trust(dir home.Dir, host string, key ssh.PublicKey) error {
	if err := os.MkdirAll(dir.Path(), 0o700); err != nil {
		return err
	}
	lock := flock.New(dir.Path(knownHostsFile + ".lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()

	text, err := dir.Read(knownHostsFile)
	if err != nil {
		return err
	}
	lines := strings.Split(text, "\n")
	entry := host + " " + strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
	if slices.Contains(lines, entry) {
		return nil
	}
	lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" || strings.HasPrefix(line, host+" ") })
	return dir.Write(knownHostsFile, strings.Join(append(lines, entry), "\n"))
}
