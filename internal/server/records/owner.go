package records

// Owner is the token that a sandbox belongs to. The zero value is the workers' own token.
type Owner struct {
	Name string `json:"name,omitempty"`
	// Restricted says that the token's role was user when it made the sandbox. Such a sandbox is always behind the
	// gateway, and has only the secrets that the token of this name is granted.
	Restricted bool `json:"restricted,omitempty"`
}
