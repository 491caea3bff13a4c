package docker

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/configfile"
	"github.com/docker/cli/cli/connhelper"
	"github.com/docker/docker/client"
	"github.com/docker/go-connections/tlsconfig"
)

func dockerConfig() *configfile.ConfigFile { return config.LoadDefaultConfigFile(os.Stderr) }

// endpoint says how to reach an engine.
type endpoint struct {
	host string
	// tls is nil unless a Docker context configures it.
	tls *tls.Config
}

func newClient() (*client.Client, error) {
	engine, err := findEndpoint()
	if err != nil {
		return nil, err
	}
	helper, err := connhelper.GetConnectionHelper(engine.host)
	if err != nil {
		return nil, err
	}
	settings := []client.Opt{client.WithVersionFromEnv(), client.WithAPIVersionNegotiation()}
	if engine.tls != nil {
		transport := &http.Transport{TLSClientConfig: engine.tls}
		settings = append(settings,
			client.WithHTTPClient(&http.Client{Transport: transport, CheckRedirect: client.CheckRedirect}))
	} else {
		settings = append(settings, client.WithTLSClientConfigFromEnv())
	}
	if helper != nil {
		settings = append(settings, client.WithHost(helper.Host), client.WithDialContext(helper.Dialer))
	} else {
		settings = append(settings, client.WithHost(engine.host))
	}
	return client.NewClientWithOpts(settings...)
}

// findEndpoint honours Docker contexts, which is how Docker Desktop and Colima are found.
func findEndpoint() (endpoint, error) {
	if host := os.Getenv(client.EnvOverrideHost); host != "" {
		return endpoint{host: host}, nil
	}
	current := dockerConfig().CurrentContext
	name := cmp.Or(os.Getenv("DOCKER_CONTEXT"), current, "default")
	if name == "default" {
		return endpoint{host: client.DefaultDockerHost}, nil
	}
	found, err := readContext(name)
	if err != nil {
		return endpoint{}, fmt.Errorf("read the Docker context %q: %w", name, err)
	}
	return found, nil
}

func readContext(name string) (endpoint, error) {
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	data, err := os.ReadFile(filepath.Join(config.ContextStoreDir(), "meta", id, "meta.json"))
	if err != nil {
		return endpoint{}, err
	}
	var meta struct {
		Endpoints struct {
			Docker struct {
				Host          string
				SkipTLSVerify bool
			}
		}
	}
	if err := json.Unmarshal(data, &meta); err != nil {
		return endpoint{}, err
	}
	found := endpoint{host: meta.Endpoints.Docker.Host}
	if strings.HasPrefix(found.host, "tcp://") {
		dir := filepath.Join(config.ContextStoreDir(), "tls", id, "docker")
		found.tls, err = readTLS(dir, meta.Endpoints.Docker.SkipTLSVerify)
	}
	return found, err
}

// readTLS returns nil for a context that asks for no TLS. Each of a context's files is optional.
func readTLS(dir string, skipVerify bool) (*tls.Config, error) {
	optional := func(name string) string {
		path := filepath.Join(dir, name)
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return ""
		}
		return path
	}
	options := tlsconfig.Options{
		CAFile:             optional("ca.pem"),
		CertFile:           optional("cert.pem"),
		KeyFile:            optional("key.pem"),
		InsecureSkipVerify: skipVerify,
		ExclusiveRootPools: true,
	}
	if options.CAFile == "" && options.CertFile == "" && !skipVerify {
		return nil, nil
	}
	return tlsconfig.Client(options)
}
