package cli

import (
	"context"
	"reflect"
	"slices"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) set() *cobra.Command {
	command := sandboxCommand("set", "Change a sandbox's settings",
		"Store new settings, which the next restart, reset or start applies. What is not named stays\n"+
			"as it is. Labels, the idle policy, what checkpoints leave out and the gateway's allowlist hold\n"+
			"at once. Turning the gateway on or off, and --inject, do not.")
	command.Example = "  respawn set web --model opus --restart\n  respawn set web --unset env.DEBUG\n" +
		"  respawn set web --allow pypi.org --unset egress.allow.example.com"
	flags := addSpecFlags(command)
	op := a.newOperation(command)
	var change starter.Change
	command.Flags().StringSliceVar(&change.Unset, "unset", nil,
		"put a `field` such as model, env.NAME or egress.allow.HOST back to its default")
	command.Flags().BoolVar(&change.Replace, "replace", false, "put all that is not named back to its default")
	restart := command.Flags().Bool("restart", false, "apply the settings now")
	command.RunE = withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		name := args[0]
		spec, err := flags.read()
		if err != nil {
			return err
		}
		change.Spec = spec
		if flags.egress.turnOff() {
			change.Unset = append(change.Unset, "egress")
		}
		if reflect.DeepEqual(change, starter.Change{}) && !*restart {
			return sandbox.CodeInvalid.Errorf("name a setting to change; see: respawn set --help")
		}
		outcome, egress, err := op.setAndCompare(ctx, client, name, change)
		if err != nil {
			return op.endProgress(ctx, outcome.Notices, err)
		}
		if *restart {
			outcome, err = client.Restart(ctx, name, op.options(op.subRequestID("restart"))...)
			outcome.Notices = slices.Concat(egress.surprises(), outcome.Notices)
			return op.reportState(ctx, outcome, err)
		}
		outcome.Notices = slices.Concat(egress.surprises(), outcome.Notices, egress.pending())
		return op.reportOutcome(ctx, outcome, nil, func() string {
			if egress.allowlistHolds() {
				return "the settings of " + outcome.Name + " are stored, and its allowlist holds now"
			}
			return "the settings of " + outcome.Name + " are stored"
		})
	})
	return command
}
