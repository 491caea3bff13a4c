// Package openssh has what lets OpenSSH, and the editors that use it, reach sandboxes: the lines of a config, and a
// known_hosts file in respawn's home. It is part of the client, and never touches ~/.ssh.
package openssh

import (
	"fmt"
	"strings"
	"unicode"

	"al.essio.dev/pkg/shellescape"

	"github.com/respawn/respawn/internal/apitls"
	"github.com/respawn/respawn/internal/home"
	"github.com/respawn/respawn/sandbox"
)

// HostSuffix follows a sandbox's name in the name of its host.
const HostSuffix = ".respawn"

// Config says how OpenSSH reaches the sandboxes of one installation.
type Config struct {
	// Program is the path of respawn.
	Program string
	Home    home.Dir
	// URL is "" for the worker that the home names.
	URL string
	// CAFile, if set, is the path of the authorities to trust for that URL.
	CAFile string
	// Sandbox, if set, is named beside the pattern, since editors list only the hosts that a config names.
	Sandbox string
}

// Text returns the lines of a file for ~/.ssh/config to include. They have no secret.
func (c Config) Text() (string, error) {
	for _, value := range []string{c.Program, string(c.Home), c.URL, c.CAFile} {
		if strings.ContainsFunc(value, unicode.IsControl) || strings.Contains(value, "${") {
			return "", sandbox.CodeInvalid.Errorf("an SSH config cannot hold %q: it has a control character or ${", value)
		}
	}
	hosts := "*" + HostSuffix
	if c.Sandbox != "" {
		hosts = c.Sandbox + HostSuffix + " " + hosts
	}
	lines := append(c.comments(),
		"Host "+hosts,
		"  ProxyCommand "+c.proxyCommand(),
		"  UserKnownHostsFile "+quote(escapeTokens(c.Home.Path(knownHostsFile))),
		"  StrictHostKeyChecking yes",
		"  ServerAliveInterval 30",
		"  ForwardAgent no",
		"  ForwardX11 no",
	)
	return strings.Join(lines, "\n") + "\n", nil
}

func (c Config) comments() []string {
	comments := []string{
		"# respawn's sandboxes, as BOX.respawn. Save this as ~/.ssh/respawn.conf, with mode 600, and make",
		`# "Include ~/.ssh/respawn.conf" the first line of ~/.ssh/config: ssh takes the first value that it finds.`,
	}
	if c.URL == "" {
		return append(comments, "# For a remote worker, print it again with RESPAWN_URL set.")
	}
	return append(comments,
		"# ssh, or the editor that runs it, needs RESPAWN_TOKEN in its environment. Or put the worker's",
		fmt.Sprintf("# URL in %s and its token in %s.", c.Home.Path(home.URLFile), c.Home.Path(home.TokenFile)),
	)
}

// proxyCommand names the installation, since an editor seldom has the variables of the user's shell.
func (c Config) proxyCommand() string {
	words := []string{"env", "RESPAWN_HOME=" + string(c.Home)}
	if c.URL != "" {
		words = append(words, "RESPAWN_URL="+c.URL)
	}
	if c.CAFile != "" {
		words = append(words, apitls.CAFileVariable+"="+c.CAFile)
	}
	words = append(words, c.Program, "ssh", "--stdio")
	return escapeTokens(shellescape.QuoteCommand(words)) + " '%h'"
}

// escapeTokens keeps OpenSSH from taking a percent sign for the start of a token, such as %h.
func escapeTokens(text string) string { return strings.ReplaceAll(text, "%", "%%") }

func quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
}
