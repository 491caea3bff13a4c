package slash

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/respawn/respawn/starter"
)

const rewindArguments = "[[--to] TURN] [--keep-files] [--yes]"

// runRewind has no way to ask in an editor. So where it has a question, it says that and what to type next.
func runRewind(ctx context.Context, t *Thread, args []string, observe starter.Option) (result, error) {
	how, confirmed, err := parseRewind(args)
	if err != nil {
		return result{}, err
	}
	plan, err := t.Client.PlanRewind(ctx, t.Ref, how)
	if err != nil {
		return result{}, err
	}
	box, err := t.Client.Status(ctx, t.Ref.Sandbox)
	if err != nil {
		return result{}, err
	}
	if question := plan.Question(box, t.Ref.Name()); question != "" && !confirmed {
		again := fmt.Sprintf("/rewind %d", plan.To)
		if how.KeepFiles {
			again += " --keep-files"
		}
		return result{message: fmt.Sprintf("%s Nothing was changed. To go ahead: %s --yes", question, again)}, nil
	}
	how.To = &plan.To
	outcome, err := t.Client.Rewind(ctx, t.Ref, how, observe)
	if err != nil {
		return result{}, err
	}
	if plan.To == 0 {
		return result{outcome: outcome, message: fmt.Sprintf("%s is back at its start, with no turns.", t.Ref)}, nil
	}
	return result{outcome: outcome, message: fmt.Sprintf("%s is back at the end of turn %d.", t.Ref, plan.To)}, nil
}

func parseRewind(args []string) (how starter.Rewinding, confirmed bool, err error) {
	usage := usageError("rewind", rewindArguments)
	flags := pflag.NewFlagSet("rewind", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	to := flags.StringArray("to", nil, "")
	flags.BoolVar(&how.KeepFiles, "keep-files", false, "")
	flags.BoolVarP(&confirmed, "yes", "y", false, "")
	if flags.Parse(args) != nil {
		return how, false, usage
	}
	for _, text := range slices.Concat(*to, flags.Args()) {
		turn, err := strconv.Atoi(text)
		if err != nil || how.To != nil {
			return how, false, usage
		}
		how.To = &turn
	}
	return how, confirmed, nil
}
