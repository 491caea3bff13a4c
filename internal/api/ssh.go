package api

// SSHHostKey is the key by which an SSH client knows a sandbox.
type SSHHostKey struct {
	PublicKey string `json:"public_key" doc:"As a known_hosts file has it, after the host's name"`
}
