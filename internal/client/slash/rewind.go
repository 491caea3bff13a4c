package slash

import (
	"context"
	"fmt"
	"strconv"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// runRewind has no way to ask in an editor. So where it would undo others' work, it says so and what to type next.
func runRewind(ctx context.Context, t *Thread, args []string, observe starter.Option) (result, error) {
	how, confirmed, err := parseRewind(args)
	if err != nil {
		return result{}, err
	}
	plan, err := t.Client.PlanRewind(ctx, t.Ref, how)
	if err != nil {
		return result{}, err
	}
	if plan.Warning() != "" && !confirmed {
		message := fmt.Sprintf("%s Nothing was changed. To go ahead: /rewind %d --yes", plan.Warning(), plan.To)
		return result{message: message}, nil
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
	for _, arg := range args {
		turn, notNumber := strconv.Atoi(arg)
		switch {
		case arg == "--keep-files":
			how.KeepFiles = true
		case arg == "--yes" || arg == "-y":
			confirmed = true
		case notNumber == nil && how.To == nil:
			how.To = &turn
		default:
			return how, false, sandbox.CodeInvalid.Errorf("usage: /rewind [TURN] [--keep-files | --yes]")
		}
	}
	return how, confirmed, nil
}
