package gateway

import (
	"encoding/base64"
	"net/http"
	"strings"
)

// authenticationHeaders are the only places where a placeholder becomes its secret. Anywhere else a host might store
// the value, or show it to the sandbox.
var authenticationHeaders = []string{
	"Authorization",
	"X-Api-Key",      // Anthropic, and many others
	"X-Goog-Api-Key", // Google
	"Api-Key",        // Azure
	"Apikey",         // Supabase, Kong
	"Private-Token",  // GitLab
	"X-Auth-Token",
}

// injectSecrets puts in the secrets that a destination gets. Another host's placeholder stays as it is.
func (p *policy) injectSecrets(header http.Header, to destination, isTLS bool) *refusal {
	for _, secret := range p.secretsFor(to) {
		placeholder := p.Identity.Placeholder(secret.Name)
		for _, name := range authenticationHeaders {
			for i, value := range header[name] {
				injected := replaceCredential(value, placeholder, secret.Value)
				if injected != value && !isTLS && !mayGoUnencrypted(secret, to) {
					return refuseUnencrypted(to, secret)
				}
				header[name][i] = injected
			}
		}
	}
	return nil
}

// replaceCredential also looks inside the base64 of the scheme Basic, which is how git sends a token.
func replaceCredential(value, placeholder, secret string) string {
	scheme, encoded, _ := strings.Cut(value, " ")
	login, err := base64.StdEncoding.DecodeString(encoded)
	if !strings.EqualFold(scheme, "Basic") || err != nil || !strings.Contains(string(login), placeholder) {
		return strings.Replace(value, placeholder, secret, 1)
	}
	injected := strings.Replace(string(login), placeholder, secret, 1)
	return scheme + " " + base64.StdEncoding.EncodeToString([]byte(injected))
}
