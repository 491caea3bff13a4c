package cli

import (
	"context"
	"reflect"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) set() *cobra.Command {
	command := sandboxCommand("set", "Change a sandbox's settings",
		"Store new settings, which the next restart, reset or start applies. What is not named stays\n"+
			"as it is. Labels, the idle policy and what checkpoints leave out hold at once.")
	command.Example = "  respawn set web --model opus --restart\n  respawn set web --unset env.DEBUG"
	flags := addSpecFlags(command)
	op := a.newOperation(command)
	var change starter.Change
	command.Flags().StringSliceVar(&change.Unset, "unset", nil,
		"put a `field` such as model or env.NAME back to its default")
	command.Flags().BoolVar(&change.Replace, "replace", false, "put all that is not named back to its default")
	restart := command.Flags().Bool("restart", false, "apply the settings now")
	command.RunE = withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		name := args[0]
		spec, err := flags.read()
		if err != nil {
			return err
		}
		change.Spec = spec
		if reflect.DeepEqual(change, starter.Change{}) && !*restart {
			return sandbox.CodeInvalid.Errorf("name a setting to change; see: respawn set --help")
		}
		outcome, err := client.Set(ctx, name, change, op.options()...)
		if err != nil || !*restart {
			return op.reportOutcome(ctx, outcome, err, func() string {
				return "the settings of " + outcome.Name + " are stored"
			})
		}
		outcome, err = client.Restart(ctx, name, op.options(op.subRequestID("restart"))...)
		return op.reportState(ctx, outcome, err)
	})
	return command
}
