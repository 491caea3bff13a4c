package gitcopy

import (
	"context"
	"regexp"
	"strings"
)

var urlKinds = []string{"remote.*.url", "remote.*.pushurl", "submodule.*.url"}

var (
	// httpLogin matches the login of a URL. Git takes logins that are not escaped as a URL's must be, so net/url
	// cannot find them all.
	httpLogin = regexp.MustCompile(`(?i)(https?://)[^/]*@`)
	// password matches that of any other URL, whose user is only a name such as git.
	password = regexp.MustCompile(`(://[^/:@]*):[^/]*@`)
	// helperPrefix matches the start of transport::address.
	helperPrefix = regexp.MustCompile(`^[\w+.-]+::`)
)

// copyURL keeps a setting whose value is a URL, if that means anything on another machine.
func (c *copier) copyURL(ctx context.Context, s setting) error {
	if s.value == "" {
		return nil
	}
	// This applies the user's insteadOf rules, and makes no connection.
	url, err := c.source.Run(ctx, "ls-remote", "--get-url", "--", s.value)
	if err != nil {
		return err
	}
	if !isLocal(url) {
		s.value = withoutLogin(url)
		c.newConfig = append(c.newConfig, s)
		return nil
	}
	switch s.kind() {
	case "remote.*.pushurl":
		// With none, pushes would go to the URL for fetching, which people set this to prevent.
		c.newConfig.add(s.key(), "no_push")
	case "remote.*.url":
		c.omitted.LocalURLs = append(c.omitted.LocalURLs, s.subsection)
	case "submodule.*.url":
		c.omitted.LocalURLs = append(c.omitted.LocalURLs, s.subsection)
		c.keepSubmoduleActive(s.subsection)
	default:
		c.omitSetting(s)
	}
	return nil
}

// keepSubmoduleActive makes up for a lost URL, which is what makes a submodule active when no setting says.
func (c *copier) keepSubmoduleActive(name string) {
	key := "submodule." + name + ".active"
	if c.userConfig.get(key).value == "" && c.userConfig.get("submodule.active").value == "" {
		c.newConfig.add(key, "true")
	}
}

// isLocal reports whether a URL is a path or a command of the user's machine.
func isLocal(url string) bool {
	address := helperPrefix.ReplaceAllString(url, "")
	if strings.HasPrefix(url, "ext::") || strings.HasPrefix(strings.ToLower(address), "file:") {
		return true
	}
	// To git, anything is a path unless it has a colon before its first slash.
	start, _, _ := strings.Cut(address, "/")
	return !strings.Contains(start, ":")
}

func withoutLogin(url string) string {
	url = httpLogin.ReplaceAllString(url, "$1")
	return password.ReplaceAllString(url, "$1@")
}
