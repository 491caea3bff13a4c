package guestapi

// Gateway is what a guest needs to put its sandbox behind the gateway.
type Gateway struct {
	Route      GatewayRoute `json:"route"`
	Credential []byte       `json:"credential"`
	// Roots has, in PEM, the sandbox's own authority and those that the worker trusts.
	Roots []byte `json:"roots"`
}

// GatewayRoute is how a guest gives its sandbox a way to the gateway.
type GatewayRoute struct {
	// Listen is the loopback address at which the guest offers the proxy.
	Listen string `json:"listen"`
	// Network is "unix" or "tcp", and Address is the gateway's on that.
	Network string `json:"network"`
	Address string `json:"address"`
}

// ProxyAddress is the Listen of a container that has a loopback of its own. It is fixed, since scripts write the proxy
// into files, and is beneath the ports that Linux hands out.
const ProxyAddress = "127.0.0.1:31280"
