package cli

import (
	"context"
	"encoding"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/client/localfiles"
	"github.com/respawn/respawn/internal/client/specfile"
	"github.com/respawn/respawn/sandbox"
)

// specFlags is a spec given as a file, as flags, or both. The flags win.
type specFlags struct {
	file   string
	spec   sandbox.Spec
	env    []string
	labels []string
	egress egressFlags
}

// textFlag is a flag for a value that parses itself from text. The help shows no default for it.
type textFlag struct {
	value    encoding.TextUnmarshaler
	typeName string
}

func (f textFlag) Set(text string) error { return f.value.UnmarshalText([]byte(text)) }
func (f textFlag) Type() string          { return f.typeName }
func (f textFlag) String() string        { return "" }

func addSpecFlags(command *cobra.Command) *specFlags {
	f := &specFlags{}
	spec := &f.spec
	flags := command.Flags()
	flags.SortFlags = false
	durationVar := func(value *sandbox.Duration, name, usage string) {
		flags.Var(textFlag{value: value, typeName: "duration"}, name, usage)
	}

	flags.StringVarP(&f.file, "file", "f", "", "read the spec from a YAML `file`, or - for standard input")
	flags.StringVar(&spec.Image, "image", "",
		"a Linux image with sh (default: one with the built-in agents, built on first use)")
	addAgentFlags(command, &spec.Agent, &spec.Model)
	flags.StringVar(&spec.AgentConfig, "agent-config", "",
		"a `folder` of instructions, skills and MCP servers for the agent")

	flags.StringVar(&spec.Repo, "repo", "", "a git URL to clone, or a local folder to upload")
	flags.StringVar(&spec.Branch, "branch", "", "the branch to check out")
	flags.StringArrayVar(&spec.Include, "include", nil, "upload the files that match a `glob`, though git ignores them")
	flags.StringVar(&spec.Git.Name, "git-name", "", "the name that commits get (default: yours)")
	flags.StringVar(&spec.Git.Email, "git-email", "", "the address that commits get (default: yours)")
	flags.StringVar(&spec.Git.TokenSecret, "git-token-secret", "",
		"the `name` of the secret that lets git fetch and push")
	flags.StringVar(&spec.Install.Script, "install", "", "a `script` to run in place of the repository's install.sh")
	flags.StringArrayVar(&spec.Install.Key, "install-key", nil,
		"a `glob` of the files that install.sh sees and is cached by (default: manifests and lock files)")
	flags.StringVar(&spec.Setup, "setup", "", "a `script` to run in place of the repository's setup.sh")

	flags.StringArrayVarP(&f.env, "env", "e", nil, "set a variable, as `NAME=value`")
	flags.StringSliceVar(&spec.Secrets, "secret", nil, "pass in the worker's secret of this `name`")
	flags.StringArrayVarP(&f.labels, "label", "l", nil, "set a label, as `key=value`")
	flags.StringVar(&spec.Network, "network", "",
		"default (the internet and no other sandbox), none, or a Docker network")
	f.egress.addTo(command)
	flags.Float64Var(&spec.CPUs, "cpus", 0, "limit the processors")
	flags.Var(textFlag{value: &spec.Memory, typeName: "size"}, "memory", "limit the memory (default 8GiB)")
	flags.Var(textFlag{value: &spec.Disk, typeName: "size"}, "disk",
		"the size of the workspace's claim, on Kubernetes (default 20GiB)")

	durationVar(&spec.SetupTimeout, "setup-timeout", "limit setup.sh (default 10m)")
	durationVar(&spec.LoadTimeout, "load-timeout", "limit the agent's start and session/load (default 1m)")
	durationVar(&spec.TurnTimeout, "turn-timeout", "limit a turn (default 6h)")
	durationVar(&spec.Idle.Pause, "idle-pause", "pause after this long unused, or never (default 15m)")
	durationVar(&spec.Idle.Stop, "idle-stop", "stop after this long unused (default 4h)")
	durationVar(&spec.Idle.Recycle, "idle-recycle", "recycle after this long unused (default never)")
	durationVar(&spec.Idle.Archive, "idle-archive", "archive after this long unused (default never)")
	flags.StringArrayVar(&spec.Checkpoint.Exclude, "checkpoint-exclude", nil,
		"leave paths that match a `glob` out of checkpoints")
	return f
}

func addAgentFlags(command *cobra.Command, agent *sandbox.Agent, model *string) {
	command.Flags().StringVar((*string)(&agent.Name), "agent", "", "claude, codex, gemini or scripted")
	command.Flags().StringVar(model, "model", "", "the model, by the agent's name for it")
	completeAgentFlag(command)
}

func completeAgentFlag(command *cobra.Command) {
	names := []string{"claude", "codex", "gemini", "scripted"}
	completeAgent := cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)
	_ = command.RegisterFlagCompletionFunc("agent", completeAgent) // It fails only for a flag that does not exist.
}

// readForNewSandbox is [specFlags.read], with the user's own name and address for commits as the default.
func (f *specFlags) readForNewSandbox(ctx context.Context) (sandbox.Spec, error) {
	spec, err := f.read()
	if err != nil {
		return sandbox.Spec{}, err
	}
	defaults := sandbox.Spec{Git: localfiles.GitIdentity(ctx, spec)}
	return defaults.Merge(spec), nil
}

// read returns the spec of the file, if there is one, with the flags merged over it.
func (f *specFlags) read() (sandbox.Spec, error) {
	var fromFile sandbox.Spec
	var err error
	if f.file != "" {
		fromFile, err = specfile.Read(f.file)
		if err != nil {
			return sandbox.Spec{}, err
		}
	}
	fromFlags := specfile.ResolvePaths(f.spec, ".")
	fromFlags.Env, err = parsePairs("--env", f.env)
	if err != nil {
		return sandbox.Spec{}, err
	}
	fromFlags.Labels, err = parsePairs("--label", f.labels)
	if err != nil {
		return sandbox.Spec{}, err
	}
	fromFlags.Egress, err = f.egress.read()
	if err != nil {
		return sandbox.Spec{}, err
	}
	spec := fromFile.Merge(fromFlags)
	if f.egress.turnOff() {
		spec.Egress = nil
	}
	if spec.Egress == nil {
		return spec, nil
	}
	return spec, refuseValuesAsHosts(spec.Egress.Inject)
}
