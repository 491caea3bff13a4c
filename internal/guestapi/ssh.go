package guestapi

// SSH serves one SSH connection on the bytes that follow, and the output.
var SSH = Stream[SSHInput]{"/v1/ssh"}

// SSHInput is what a guest needs for one connection. It keeps none of it.
type SSHInput struct {
	// HostKeySeed is the seed of an Ed25519 key.
	HostKeySeed []byte `json:"host_key_seed"`
}
