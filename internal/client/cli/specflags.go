package cli

import (
	"cmp"
	"encoding"
	"strings"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/client/specfile"
	"github.com/respawn/respawn/sandbox"
)

// specFlags is a spec given as a file, as flags, or both. The flags win.
type specFlags struct {
	file        string
	spec        sandbox.Spec
	env, labels []string
}

// textFlag is a flag for a type that reads and writes itself as text.
type textFlag[T comparable, P interface {
	*T
	encoding.TextUnmarshaler
}] struct {
	value P
	kind  string
}

func (f textFlag[T, P]) Set(text string) error { return f.value.UnmarshalText([]byte(text)) }
func (f textFlag[T, P]) Type() string          { return f.kind }
func (f textFlag[T, P]) String() string        { return "" }

func addSpecFlags(command *cobra.Command) *specFlags {
	f, flags := &specFlags{}, command.Flags()
	flags.SortFlags = false
	duration := func(value *sandbox.Duration, name, usage string) {
		flags.Var(textFlag[sandbox.Duration, *sandbox.Duration]{value, "duration"}, name, usage)
	}
	flags.StringVarP(&f.file, "file", "f", "", "read the spec from a YAML `file`, or - for standard input")
	flags.StringVar(&f.spec.Image, "image", "", "a Linux image with sh (default: one with the built-in agents, built on first use)")
	addAgentFlags(command, &f.spec.Agent, &f.spec.Model)
	flags.StringVar(&f.spec.AgentConfig, "agent-config", "", "a `folder` of instructions, skills and MCP servers for the agent")
	flags.StringVar(&f.spec.Repo, "repo", "", "a git URL to clone, or a local folder to upload")
	flags.StringVar(&f.spec.Branch, "branch", "", "the branch to check out")
	flags.StringVar(&f.spec.Git.Name, "git-name", "", "the name that commits get (default: yours)")
	flags.StringVar(&f.spec.Git.Email, "git-email", "", "the address that commits get (default: yours)")
	flags.StringVar(&f.spec.Git.TokenSecret, "git-token-secret", "", "the `name` of the secret that lets git fetch and push")
	flags.StringVar(&f.spec.Setup, "setup", "", "a `script` to run in place of the repository's setup.sh")
	flags.StringArrayVarP(&f.env, "env", "e", nil, "set a variable, as `NAME=value`")
	flags.StringSliceVar(&f.spec.Secrets, "secret", nil, "pass in the worker's secret of this `name`")
	flags.StringArrayVarP(&f.labels, "label", "l", nil, "set a label, as `key=value`")
	flags.StringVar(&f.spec.Network, "network", "", "default (the internet and no other sandbox), none, or a Docker network")
	flags.Float64Var(&f.spec.CPUs, "cpus", 0, "limit the processors")
	flags.Var(textFlag[sandbox.Size, *sandbox.Size]{&f.spec.Memory, "size"}, "memory", "limit the memory (default 8GiB)")
	duration(&f.spec.SetupTimeout, "setup-timeout", "limit setup.sh (default 10m)")
	duration(&f.spec.LoadTimeout, "load-timeout", "limit the agent's start and session/load (default 1m)")
	duration(&f.spec.TurnTimeout, "turn-timeout", "limit a turn (default 6h)")
	duration(&f.spec.Idle.Pause, "idle-pause", "pause after this long unused, or never (default 15m)")
	duration(&f.spec.Idle.Stop, "idle-stop", "stop after this long unused (default 4h)")
	duration(&f.spec.Idle.Recycle, "idle-recycle", "recycle after this long unused (default never)")
	duration(&f.spec.Idle.Archive, "idle-archive", "archive after this long unused (default never)")
	flags.StringArrayVar(&f.spec.Checkpoint.Exclude, "checkpoint-exclude", nil, "leave paths that match a `glob` out of checkpoints")
	return f
}

func addAgentFlags(command *cobra.Command, agent *sandbox.Agent, model *string) {
	command.Flags().StringVar((*string)(&agent.Name), "agent", "", "claude, codex, gemini or scripted")
	command.Flags().StringVar(model, "model", "", "the model, by the agent's name for it")
	_ = command.RegisterFlagCompletionFunc("agent", cobra.FixedCompletions([]string{"claude", "codex", "gemini", "scripted"}, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

func (f *specFlags) read() (spec sandbox.Spec, err error) {
	if f.file != "" {
		if spec, err = specfile.Read(f.file); err != nil {
			return spec, err
		}
	}
	var envErr, labelsErr error
	f.spec.Env, envErr = pairs("--env", f.env)
	f.spec.Labels, labelsErr = pairs("--label", f.labels)
	return spec.Merge(specfile.Anchor(f.spec, ".")), cmp.Or(envErr, labelsErr)
}

func pairs(flag string, items []string) (map[string]string, error) {
	values := map[string]string{}
	for _, item := range items {
		key, value, ok := strings.Cut(item, "=")
		if !ok || key == "" {
			return nil, sandbox.CodeInvalid.Errorf("%s takes NAME=value", flag)
		}
		values[key] = value
	}
	return values, nil
}
