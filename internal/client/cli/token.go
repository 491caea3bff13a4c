package cli

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) token() *cobra.Command {
	command := &cobra.Command{
		Use:   "token",
		Short: "Make, list and revoke the tokens of teammates and programs",
		Long: "A named token is good on every worker. Its holder needs only RESPAWN_URL and RESPAWN_TOKEN.\n" +
			"An admin may do everything, a user has only its own sandboxes, and a viewer only reads.",
		Example: "  respawn token create alice --max-sandboxes 5\n  respawn token ls\n  respawn token rm alice",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	for _, child := range []*cobra.Command{a.tokenCreate(), a.tokenLs(), a.tokenRm()} {
		explainArgErrors(child)
		command.AddCommand(child)
	}
	return command
}

func (a *app) tokenCreate() *cobra.Command {
	command := &cobra.Command{
		Use:   "create NAME",
		Short: "Make a token, and print it this once",
		Long: "Make a token, and print it this once. A user's sandboxes are always behind the gateway, and get only\n" +
			"the secrets that are granted here. Each agent's API key is granted for its own provider, unless\n" +
			"--secret names it or --no-agent-keys is given.",
		Example: "  respawn token create alice --secret GITHUB_TOKEN=github.com --max-sandboxes 5 --expires 720h\n" +
			"  respawn token create dashboard --role viewer",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var spec sandbox.TokenSpec
	flags := command.Flags()
	role := flags.String("role", string(sandbox.RoleUser), "its `role`: admin, user or viewer")
	secrets := flags.StringArray("secret", nil,
		"grant a secret, as `NAME[=HOST,...]`; one with hosts stays outside the sandbox, and goes to those alone")
	flags.BoolVar(&spec.NoAgentKeys, "no-agent-keys", false, "grant no agent's API key that --secret does not name")
	flags.IntVar(&spec.MaxSandboxes, "max-sandboxes", 0, "the `number` of sandboxes that it may have; 0 for any")
	flags.TextVar(&spec.Expires, "expires", sandbox.Never, "how long it is good for, as a `duration` such as 720h")
	roles := []string{string(sandbox.RoleAdmin), string(sandbox.RoleUser), string(sandbox.RoleViewer)}
	// It cannot fail, as the flag was just added.
	_ = command.RegisterFlagCompletionFunc("role", cobra.FixedCompletions(roles, cobra.ShellCompDirectiveNoFileComp))

	command.RunE = withClient(func(ctx context.Context, client *starter.Client, args []string) (err error) {
		spec.Name = args[0]
		spec.Role = sandbox.Role(*role)
		if spec.Secrets, err = parseGrants(*secrets); err != nil {
			return err
		}
		made, err := client.CreateToken(ctx, spec)
		if err != nil {
			return err
		}
		return show(a, made, func() {
			a.stdout.Printf("%s\n", display.SafeLine(made.Value))
			a.stderr.Notices([]string{"the token is shown only this once; its holder sets it as RESPAWN_TOKEN"})
		})
	})
	return command
}

// parseGrants reads the values of --secret. A name that is given twice gets the hosts of both.
func parseGrants(items []string) (sandbox.Grants, error) {
	grants := sandbox.Grants{}
	for _, item := range items {
		name, list, hasHosts := strings.Cut(item, "=")
		hosts, wasGiven := grants[name]
		if wasGiven && hasHosts != (len(hosts) > 0) {
			return nil, sandbox.CodeInvalid.Errorf("--secret has one name both with hosts and without; give one or the other")
		}
		grants[name] = append([]string{}, hosts...)
		if !hasHosts {
			continue
		}
		// An empty host is kept for validation to refuse, since NAME=$UNSET must not grant the secret for anywhere.
		for host := range strings.SplitSeq(list, ",") {
			grants[name] = append(grants[name], strings.TrimSpace(host))
		}
	}
	return grants, refuseValuesAsHosts(grants)
}

func (a *app) tokenLs() *cobra.Command {
	return &cobra.Command{
		Use:               "ls",
		Aliases:           []string{"list"},
		Short:             "List the named tokens",
		Example:           "  respawn token ls",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: withClient(func(ctx context.Context, client *starter.Client, _ []string) error {
			tokens, err := client.Tokens(ctx)
			if err != nil {
				return err
			}
			return show(a, tokens, func() { a.printTokens(tokens) })
		}),
	}
}

func (a *app) printTokens(tokens []sandbox.Token) {
	rows := [][]string{{"NAME", "ROLE", "MAX", "EXPIRES", "SECRETS"}}
	for _, token := range tokens {
		limit := display.NoValue
		if token.MaxSandboxes > 0 {
			limit = strconv.Itoa(token.MaxSandboxes)
		}
		rows = append(rows, []string{token.Name, string(token.Role), limit, describeExpiry(token), listGrants(token.Secrets)})
	}
	a.printTable(rows)
}

func describeExpiry(token sandbox.Token) string {
	switch {
	case token.ExpiresAt.IsZero():
		return "never"
	case token.IsExpired(time.Now()):
		return "expired"
	default:
		return token.ExpiresAt.Local().Format("2006-01-02 15:04")
	}
}

// listGrants writes each grant as --secret takes it.
func listGrants(grants sandbox.Grants) string {
	if len(grants) == 0 {
		return display.NoValue
	}
	var items []string
	for _, name := range slices.Sorted(maps.Keys(grants)) {
		items = append(items, strings.TrimSuffix(name+"="+strings.Join(grants[name], ","), "="))
	}
	return strings.Join(items, " ")
}

func (a *app) tokenRm() *cobra.Command {
	return &cobra.Command{
		Use:     "rm NAME",
		Aliases: []string{"revoke"},
		Short:   "Revoke a token",
		Long: "Revoke a token. Within ten seconds no worker takes it, and its open streams end. Its sandboxes stay,\n" +
			"and a new token with the same name and role has them.",
		Example:           "  respawn token rm alice",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeTokens,
		RunE: withClient(func(ctx context.Context, client *starter.Client, args []string) error {
			name := args[0]
			if err := client.RemoveToken(ctx, name); err != nil {
				return err
			}
			return show(a, api.RevokedToken{Name: name}, func() { a.stdout.Printf("token %s is revoked\n", name) })
		}),
	}
}

func completeTokens(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	client, err := starter.FromEnvironment()
	if err != nil || len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	tokens, _ := client.Tokens(command.Context()) // With no worker, there are no names to offer.
	var names []string
	for _, token := range tokens {
		names = append(names, token.Name)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
