// Package home is the folder in which a worker keeps its state, and tells a CLI how to reach it.
// Chat keeps its history there too. The client, the server and dev share it.
package home

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/adrg/xdg"
	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/respawn/respawn/sandbox"
)

// Dir is a home.
type Dir string

// Default returns $RESPAWN_HOME, or respawn under the XDG state folder.
func Default() Dir {
	dir := cmp.Or(os.Getenv("RESPAWN_HOME"), filepath.Join(xdg.StateHome, "respawn"))
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return Dir(dir) // There is no working folder, so the path will fail where it is used.
	}
	return Dir(absolute)
}

// Path returns a path within the home.
func (d Dir) Path(names ...string) string { return filepath.Join(string(d), filepath.Join(names...)) }

// Read returns a small file of the home, or "" if there is none.
func (d Dir) Read(name string) (string, error) {
	text, err := os.ReadFile(d.Path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(text)), err
}

// Write replaces a small file, which only its user can read.
func (d Dir) Write(name, text string) error {
	dir := filepath.Dir(d.Path(name))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	options := []renameio.Option{renameio.WithTempDir(dir), renameio.WithStaticPermissions(0o600)}
	return renameio.WriteFile(d.Path(name), []byte(text+"\n"), 0o600, options...)
}

// Remove removes a small file, if it is there.
func (d Dir) Remove(name string) error { return os.RemoveAll(d.Path(name)) }

// Update replaces a small file with what change makes of it. Processes that do so at once take turns.
func (d Dir) Update(name string, change func(text string) string) error {
	if err := os.MkdirAll(filepath.Dir(d.Path(name)), 0o700); err != nil {
		return err
	}
	lock := flock.New(d.Path(name + ".lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	text, err := d.Read(name)
	if err != nil {
		return err
	}
	return d.Write(name, change(text))
}

// These files tell a CLI where the worker listens, the token that it asks for, and which certificates are its own.
const (
	URLFile          = "url"
	TokenFile        = "token"
	FingerprintsFile = "tls-fingerprints"
)

// Token stores the token that is given. With none it returns the stored one, which it makes if need be.
func (d Dir) Token(given string) (string, error) {
	if strings.HasPrefix(given, sandbox.TokenPrefix) {
		// Its holder would be an admin here, whatever its role, and would reach Temporal.
		return "", sandbox.CodeInvalid.Errorf("RESPAWN_TOKEN is a named token, which is for clients; a worker needs its own")
	}
	stored, err := d.Read(TokenFile)
	if err != nil {
		return "", err
	}
	token := cmp.Or(given, stored)
	if token == "" {
		token = rand.Text()
	}
	if token == stored {
		return token, nil
	}
	return token, d.Write(TokenFile, token)
}

// Lock keeps a second process from playing the same role in this home.
func (d Dir) Lock(role string) (unlock func(), err error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(d.Path(role + ".lock"))
	held, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !held {
		return nil, sandbox.CodeConflict.Errorf(
			"another respawn is running with the home %s; stop it, or set RESPAWN_HOME", d)
	}
	return func() { _ = lock.Unlock() }, nil
}

// Listen listens on an address. For port 0 it takes the port that the role had last time if that is
// free, so that clients find a restarted process where they left it.
func (d Dir) Listen(ctx context.Context, role, address string) (net.Listener, error) {
	var config net.ListenConfig
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, sandbox.CodeInvalid.Errorf("%q is not an address: write one such as 127.0.0.1:7280", address)
	}
	if port != "0" {
		return config.Listen(ctx, "tcp", address)
	}

	portFile := "ports/" + role
	lastPort, _ := d.Read(portFile) // If it cannot be read, any port will do.
	listener, err := config.Listen(ctx, "tcp", net.JoinHostPort(host, cmp.Or(lastPort, "0")))
	if err != nil {
		listener, err = config.Listen(ctx, "tcp", address)
	}
	if err != nil {
		return nil, err
	}
	_, chosenPort, _ := net.SplitHostPort(listener.Addr().String())
	return listener, d.Write(portFile, chosenPort)
}
