package testenv

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

//go:embed internet.sh
var internetScript string

// These are the names that an [Internet] has on its engine.
const (
	// InternetServer is the container that is every host. It prints each request, and serves git.example.com from
	// /srv/git and registry.npmjs.org from /srv/npm. InternetNetwork is the public one of its two networks.
	InternetServer  = "respawn-test-internet"
	InternetNetwork = "respawn-test-internet"
	// InternetResolver is the container that answers for names, and prints each that it is asked for.
	InternetResolver = "respawn-test-internet-resolver"
)

// These are an [Internet]'s addresses.
const (
	// PublicAddress is the server's, and that of every name but the next two. Its range is kept for examples, and
	// the gateway takes it for public.
	PublicAddress = "203.0.113.10"
	// PrivateAddress is the server's on its other network, and that of intranet.example.com.
	PrivateAddress = "10.113.0.10"
	// EngineAddress is the engine's own, and that of engine.example.com. The resolver answers there, on ports 53 and 80.
	EngineAddress = "203.0.113.1"
	// resolverAddress is the one that .ci/private-engine gives to Docker.
	resolverAddress = "127.0.113.53"
)

// ErrNoPrivateEngine says that an engine would look names up, and connect to them, in the real world.
var ErrNoPrivateEngine = errors.New("an engine that today's .ci/private-engine has started")

// Internet is a stand-in for the internet, as a gateway on an engine sees it. An engine has one at a time.
type Internet struct {
	// Authority is the path of the certificate that has signed those of all its hosts.
	Authority string
	engine    Engine
	lock      *flock.Flock
}

// StartInternet runs the program standin, from testsuite/internal, and keeps the authority's certificate in dir.
func (e Engine) StartInternet(standin, dir string) (*Internet, error) {
	image, err := e.MakeImage(Base)
	if err != nil {
		return nil, err
	}
	resolvers, err := e.Try("run", "--rm", "--network", "host", image, "cat", "/etc/resolv.conf")
	if err != nil {
		return nil, err
	}
	if !strings.Contains(resolvers, "nameserver "+resolverAddress) {
		return nil, fmt.Errorf("a stand-in for the internet needs %w", ErrNoPrivateEngine)
	}

	lockName := fmt.Sprintf("%s-%.4x.lock", InternetServer, sha256.Sum256([]byte(e)))
	internet := &Internet{
		Authority: filepath.Join(dir, "authority.pem"),
		engine:    e,
		lock:      flock.New(filepath.Join(os.TempDir(), lockName)),
	}
	if err := internet.lock.Lock(); err != nil {
		return nil, err
	}
	if err := internet.run("up", image, standin, internet.Authority); err != nil {
		return nil, errors.Join(err, internet.Close())
	}
	return internet, nil
}

// Close removes its containers and networks. No other container may be on those.
func (i *Internet) Close() error {
	defer i.lock.Close()
	return i.run("down")
}

func (i *Internet) run(args ...string) error {
	env := append(i.engine.Env(),
		"server="+InternetServer, "resolver="+InternetResolver, "network="+InternetNetwork,
		"public="+PublicAddress, "private="+PrivateAddress, "engine="+EngineAddress, "dns="+resolverAddress)
	_, err := Output(context.Background(), env, "bash", append([]string{"-c", internetScript, "internet.sh"}, args...)...)
	return err
}
