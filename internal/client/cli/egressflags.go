package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/respawn/respawn/internal/client/specfile"
	"github.com/respawn/respawn/sandbox"
)

// egressFlags is the part of a spec's flags that is about the gateway.
type egressFlags struct {
	flags         *pflag.FlagSet
	gateway       bool
	allow, inject []string
}

func (f *egressFlags) addTo(command *cobra.Command) {
	f.flags = command.Flags()
	f.flags.BoolVar(&f.gateway, "gateway", false,
		"keep keys outside, and allow only the agent's provider and the repository's host")
	f.flags.StringArrayVar(&f.allow, "allow", nil,
		"also allow a `host`, a wildcard or an address, or '*' for every public host; implies --gateway")
	f.flags.StringArrayVar(&f.inject, "inject", nil,
		"keep a secret outside, and add it to requests for its hosts, as `NAME=HOST[,HOST]`; implies --gateway")
	for _, name := range []string{"allow", "inject"} {
		_ = command.RegisterFlagCompletionFunc(name, cobra.NoFileCompletions) // It fails only for a flag that is not there.
	}
}

// turnOff reports whether --gateway=false was given.
func (f *egressFlags) turnOff() bool { return f.flags.Changed("gateway") && !f.gateway }

// read returns nil if no flag asks for the gateway.
func (f *egressFlags) read() (*sandbox.Egress, error) {
	isImplied := len(f.allow) > 0 || len(f.inject) > 0
	if isImplied && f.turnOff() {
		return nil, sandbox.CodeInvalid.Errorf("--allow and --inject need the gateway, which --gateway=false turns off")
	}
	if !isImplied && !f.gateway {
		return nil, nil
	}

	egress := &sandbox.Egress{Allow: specfile.SplitHosts(f.allow...), Inject: map[string][]string{}}
	for _, item := range f.inject {
		name, list, _ := strings.Cut(item, "=")
		hosts := specfile.SplitHosts(list)
		if len(hosts) == 0 || strings.Contains(list, "=") {
			return nil, sandbox.CodeInvalid.Errorf(
				"--inject takes one secret's name and the hosts that get it, as in API_TOKEN=api.example.com")
		}
		egress.Inject[name] = append(egress.Inject[name], hosts...)
	}
	return egress, nil
}

// refuseValuesAsHosts catches NAME=value, typed as for --env. Most keys would pass for a host's name, and be stored.
func refuseValuesAsHosts(hostsBySecret map[string][]string) error {
	isOneWord := func(host string) bool { return host != "" && !strings.ContainsAny(host, ".:*") }
	for _, hosts := range hostsBySecret {
		if slices.ContainsFunc(hosts, isOneWord) {
			return sandbox.CodeInvalid.Errorf("name the hosts that get a secret, never its value, which the worker holds; " +
				"write a host that has no dot with its port, as in API_TOKEN=registry:443")
		}
	}
	return nil
}
