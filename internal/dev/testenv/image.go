package testenv

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"
)

//go:embed image.sh
var imageScript string

// Image is a kind of test image. None needs a registry.
type Image string

// These are the images. Each has all that Base has.
const (
	// Base has sh, bash, coreutils, git and curl, and runs as root. User runs as a user, dev.
	Base Image = "base"
	User Image = "user"
	// Node has Node.js 22 and npm too, and npm's cache of the agents at /npm-cache.
	Node Image = "node"
	// Claude has Node.js and Claude Code's adapter, installed. It is a third of the size of the default image.
	Claude Image = "claude"
)

// Image returns the name of an image, which it makes if the engine does not have it.
func (e Engine) Image(tb testing.TB, kind Image) string {
	tb.Helper()
	needsAgents := kind == Node || kind == Claude
	if _, err := os.Stat(Tools("npm-cache")); needsAgents && err != nil {
		Lack(tb, "Node.js 22 and the agents, from .ci/install")
	}
	name, err := e.MakeImage(kind)
	if err != nil {
		tb.Fatal(err)
	}
	return name
}

// MakeImage is [Engine.Image] outside a test.
func (e Engine) MakeImage(kind Image) (string, error) {
	// The tag comes from the script, so that a change to the script makes a new image.
	name := fmt.Sprintf("respawn-test-%s:%.4x", kind, sha256.Sum256([]byte(imageScript)))
	// The tests of several packages run at once, and only one is to make the image on an engine.
	lockName := fmt.Sprintf("%s-%.4x.lock", name, sha256.Sum256([]byte(e)))
	lock := flock.New(filepath.Join(os.TempDir(), lockName))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := e.Try("image", "inspect", name); err == nil {
		return name, nil
	}
	args := []string{"-c", imageScript, "image.sh", string(kind), name, Tools()}
	_, err := Output(context.Background(), e.Env(), "bash", args...)
	return name, err
}
