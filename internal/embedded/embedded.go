// Package embedded describes an embedded Temporal, so that the CLI can start one without importing it.
package embedded

import (
	"context"

	"github.com/respawn/respawn/internal/home"
)

// Namespace is the one that the embedded Temporal has.
const Namespace = "default"

// Options says where Temporal keeps its database and listens. Port 0 is any free one.
type Options struct {
	Home         home.Dir
	Port, UIPort int
	Token        string
}

// Server is a running Temporal and its UI.
type Server struct {
	Address, UI string
	Stop        func()
}

// Starter starts a [Server].
type Starter func(context.Context, Options) (*Server, error)
