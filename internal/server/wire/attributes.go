package wire

import (
	"go.temporal.io/sdk/temporal"
)

// SandboxKey is the search attribute of every workflow that belongs to a sandbox.
var SandboxKey = temporal.NewSearchAttributeKeyKeyword(SandboxAttribute)

// OutcomeKey is the search attribute that says how an operation ended.
var OutcomeKey = temporal.NewSearchAttributeKeyKeyword(OutcomeAttribute)
