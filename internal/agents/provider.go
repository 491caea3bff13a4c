package agents

import (
	"net/url"
	"slices"

	"github.com/respawn/respawn/sandbox"
)

// Provider is the service that an agent's model runs at.
type Provider struct {
	// URL is its address, unless the variable URLEnv gives another.
	URL, URLEnv string
	// Key is the one of the agent's credentials that is an API key, and no person's login.
	Key string
}

// ProviderOf returns the zero value for an agent whose provider respawn does not know.
func ProviderOf(agent sandbox.Agent) Provider { return profileOf(agent).provider }

// IsCredential reports whether a secret is one that a built-in agent logs in with.
func IsCredential(secret string) bool {
	for _, profile := range profiles {
		if slices.Contains(profile.credentials, secret) {
			return true
		}
	}
	return false
}

// IsLoginFile reports whether one of an agent's credentials is a file, which the agent itself renews.
func IsLoginFile(agent sandbox.Agent, credential string) bool {
	_, isFile := profileOf(agent).credentialFiles[credential]
	return isFile
}

// GoesInside reports whether a sandbox behind the gateway gets a secret as it is. A spec may name its agent's key among
// its secrets, and that still stays outside.
func GoesInside(spec sandbox.Spec, secret string) bool {
	isAgentsKey := slices.Contains(Credentials(spec.Agent), secret) && !IsLoginFile(spec.Agent, secret)
	return slices.Contains(spec.Secrets, secret) && !isAgentsKey
}

// KeyGrants grants each built-in agent's API key for its provider alone.
func KeyGrants() sandbox.Grants {
	grants := sandbox.Grants{}
	for _, profile := range profiles {
		if address, err := url.Parse(profile.provider.URL); err == nil && address.Host != "" {
			grants[profile.provider.Key] = []string{address.Host}
		}
	}
	return grants
}
