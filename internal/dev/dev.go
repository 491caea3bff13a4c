// Package dev is the root of what serves development: the embedded Temporal (devserver), the demo (demo) and the
// test environment (testenv).
//
// This package itself describes an embedded Temporal, so that the CLI can start one without importing the Temporal
// server, which takes minutes to compile. It also finds free ports, for the embedded Temporal and for tests.
package dev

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
	// Token is what the server asks of its clients. If it is empty, [Starter.Serve] uses the home's.
	Token string
}

// Server is a running Temporal and its UI.
type Server struct {
	Address, UI string
	Stop        func()
}

// Starter starts a [Server].
type Starter func(context.Context, Options) (*Server, error)

// Serve runs a server for as long as use runs, and gives it the token that the server asks for.
func (start Starter) Serve(ctx context.Context, options Options, use func(server *Server, token string) error) error {
	unlock, err := options.Home.Lock("temporal")
	if err != nil {
		return err
	}
	defer unlock()
	options.Token, err = options.Home.Token(options.Token)
	if err != nil {
		return err
	}
	server, err := start(ctx, options)
	if err != nil {
		return err
	}
	defer server.Stop()
	return use(server, options.Token)
}
