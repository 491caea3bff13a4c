package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/crypto/ssh"

	"github.com/respawn/respawn/internal/apitls"
	"github.com/respawn/respawn/internal/client/openssh"
	"github.com/respawn/respawn/internal/home"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) ssh() *cobra.Command {
	command := &cobra.Command{
		Use:   "ssh BOX [-- CMD...]",
		Short: "Open a shell in a sandbox, or set up ssh, scp and editors for it",
		Long: "Open a shell in the project folder, with the agent's environment, or run a command there. A CMD of\n" +
			"one word is a line for the shell. A sandbox that is not running is resumed first.\n\n" +
			"--config prints the lines that let ssh, scp, git and editors reach every sandbox as BOX.respawn. It\n" +
			"needs no BOX. Save them, and make \"Include ~/.ssh/respawn.conf\" the first line of ~/.ssh/config, so\n" +
			"that no \"Host *\" overrides them. The sandbox needs no sshd, port or network.",
		Example: "  respawn ssh web\n" +
			"  respawn ssh web -- 'git log | head'\n" +
			"  (umask 077; mkdir -p ~/.ssh; respawn ssh --config > ~/.ssh/respawn.conf)",
		ValidArgsFunction: completeArgs(sandboxNames),
	}
	noTerminal := addRemoteCommandFlags(command)
	stdio := command.Flags().Bool("stdio", false, "carry SSH on standard input and output, as a ProxyCommand does")
	config := command.Flags().Bool("config", false, "print the lines that make ssh BOX.respawn work")
	command.Args = func(_ *cobra.Command, args []string) error {
		switch {
		case *stdio && *config:
			return errors.New("--stdio and --config do not go together")
		case len(args) == 0 && !*config:
			return errors.New("BOX is missing")
		case len(args) > 1 && (*stdio || *config):
			return errors.New("--stdio and --config take no command")
		case *stdio && a.json:
			return errors.New("--stdio carries SSH on standard output, so it does not go with --json")
		}
		return nil
	}

	printConfig := run(func(_ context.Context, args []string) error { return a.printSSHConfig(args) })
	connect := withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		name, err := sandboxOfHost(args[0])
		if err != nil {
			return err
		}
		hostKey, err := fetchHostKey(ctx, client, name)
		if err != nil {
			return err
		}
		if err := a.wake(ctx, client, name); err != nil {
			return err
		}
		if *stdio {
			return proxySSH(ctx, client, args[0], hostKey)
		}
		return a.runRemote(args[1:], *noTerminal, func(remote starter.Command) (int, error) {
			return runOverSSH(ctx, client, name, hostKey, remote)
		})
	})
	command.RunE = func(command *cobra.Command, args []string) error {
		if *config {
			return printConfig(command, args)
		}
		return connect(command, args)
	}
	return command
}

// sandboxOfHost reads BOX.respawn, or what any command takes for a sandbox.
func sandboxOfHost(host string) (string, error) {
	ref, err := sandbox.ParseRef(strings.TrimSuffix(host, openssh.HostSuffix))
	return ref.Sandbox, err
}

func fetchHostKey(ctx context.Context, client *starter.Client, name string) (ssh.PublicKey, error) {
	text, err := client.SSHHostKey(ctx, name)
	if err != nil {
		return nil, err
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text))
	return key, err
}

// printSSHConfig asks no worker, so it works before one has run.
func (a *app) printSSHConfig(args []string) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	config := openssh.Config{Program: program, Home: home.Default(), URL: os.Getenv("RESPAWN_URL")}
	if caFile := os.Getenv(apitls.CAFileVariable); caFile != "" {
		if config.CAFile, err = filepath.Abs(caFile); err != nil {
			return err
		}
	}
	if len(args) > 0 {
		if config.Sandbox, err = sandboxOfHost(args[0]); err != nil {
			return err
		}
	}
	text, err := config.Text()
	if err != nil {
		return err
	}
	// The empty line keeps the text whole when it is added to a file whose last line has no end.
	return show(a, map[string]string{"config": text}, func() { a.stdout.Printf("\n%s", text) })
}

// proxySSH is the ProxyCommand. A host with no suffix comes from a config of the user's own, which has its own
// known_hosts file.
func proxySSH(ctx context.Context, client *starter.Client, host string, hostKey ssh.PublicKey) error {
	name, err := sandboxOfHost(host)
	if err != nil {
		return err
	}
	if host == name+openssh.HostSuffix {
		if err := openssh.Trust(home.Default(), host, hostKey); err != nil {
			return err
		}
	}
	stdio := struct {
		io.Reader
		io.Writer
	}{os.Stdin, os.Stdout}
	err = client.SSH(ctx, name, stdio)
	if ctx.Err() != nil {
		return nil //nolint:nilerr // The Ctrl-C that ends ssh reaches its ProxyCommand too.
	}
	return explainCutOff(err)
}

// explainCutOff gives a cause to the error of a stream that broke, which has no code.
func explainCutOff(err error) error {
	if err == nil || sandbox.CodeOf(err) != "" {
		return err
	}
	return sandbox.CodeFailed.Errorf("the SSH connection was cut off, as its sandbox or the worker went away: %v", err)
}
