package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// This file runs one operation on several sandboxes.

// maxAtOnce is how many of them a command acts on at a time, since each may take a checkpoint.
const maxAtOnce = 8

func addLabelFlag(command *cobra.Command) *[]string {
	return command.Flags().StringArrayP("label", "l", nil,
		"take every sandbox with this label, as `key=value`; all labels must match")
}

// oneOrSeveral goes by how the command was written and not by what matches, so that a script knows its JSON's shape.
func oneOrSeveral(one, several runFunc) runFunc {
	return func(command *cobra.Command, args []string) error {
		if len(args) == 1 {
			return one(command, args)
		}
		return several(command, args)
	}
}

// target is a sandbox or, with Conversation set, only one of its conversations.
type target sandbox.Ref

func (t target) isSandbox() bool { return t.Conversation == "" }

func (t target) String() string { return strings.TrimSuffix(t.Sandbox+"/"+t.Conversation, "/") }

// findTargets returns what the arguments name or, with none, the sandboxes with the labels, less those passed over.
func (op *operation) findTargets(
	ctx context.Context, client *starter.Client, args, labels []string, passOver func(sandbox.Sandbox) bool,
) ([]target, error) {
	if len(args) > 0 {
		return parseTargets(args)
	}
	boxes, err := listLabelled(ctx, client, labels)
	if err != nil {
		return nil, err
	}
	if len(boxes) == 0 {
		op.stderr.Notices([]string{"no sandbox has the label " + strings.Join(labels, " and ")})
	}
	var targets []target
	for _, box := range slices.DeleteFunc(boxes, passOver) {
		targets = append(targets, target{Sandbox: box.Name})
	}
	return targets, nil
}

// parseTargets returns each target once, and no conversation whose whole sandbox is one too.
func parseTargets(args []string) ([]target, error) {
	var targets []target
	for _, arg := range args {
		ref, err := sandbox.ParseRef(arg)
		if err != nil {
			return nil, err
		}
		named := target(ref)
		if slices.Contains(args, ref.Sandbox) {
			named.Conversation = ""
		}
		if !slices.Contains(targets, named) {
			targets = append(targets, named)
		}
	}
	return targets, nil
}

// inParallel calls do with each item and its index, within [maxAtOnce].
func inParallel[T any](items []T, do func(int, T)) {
	var group errgroup.Group
	group.SetLimit(maxAtOnce)
	for i, item := range items {
		group.Go(func() error {
			do(i, item)
			return nil
		})
	}
	_ = group.Wait() // No call fails.
}

// targetResult is an item of the JSON. It has the fields of an outcome, or else an error.
type targetResult struct {
	Name string `json:"name"`
	*starter.Outcome
	Error *sandbox.Error `json:"error,omitempty"`
}

// operate runs an operation on one target.
type operate func(target, []starter.Option) (starter.Outcome, error)

// runOnAll prints a line for each target as it ends, and no steps, which would mix. A failure stops none of the others.
func (op *operation) runOnAll(ctx context.Context, targets []target, do operate) error {
	// Ids belong to a sandbox, so one serves for all, and the whole command can be repeated with it.
	op.requestID = cmp.Or(op.requestID, strings.ToLower(rand.Text()[:16]))
	if err := api.ValidateRequestID(op.requestID); err != nil {
		return err
	}
	common := op.options(starter.Observe(starter.Observer{}))

	results := make([]targetResult, len(targets))
	var printing sync.Mutex
	inParallel(targets, func(i int, t target) {
		options := slices.Clip(common)
		if !t.isSandbox() {
			options = append(options, op.subRequestID(t.Conversation))
		}
		outcome, err := do(t, options)
		results[i] = targetResult{Name: t.Sandbox, Outcome: &outcome}
		if err != nil {
			results[i] = targetResult{Name: t.Sandbox, Error: sandbox.Public(err)}
		}
		if err == nil || ctx.Err() == nil {
			printing.Lock()
			defer printing.Unlock()
			op.printResult(t, outcome, err)
		}
	})
	if ctx.Err() != nil {
		return sandbox.CodeCancelled.Errorf("stopped waiting, and the operations that had begun go on; "+
			"for them and the rest, repeat the command with --request-id %s", op.requestID)
	}
	if err := showOnlyAsJSON(op.app, results); err != nil {
		return err
	}
	return exitStatusOf(results)
}

func (op *operation) printResult(t target, outcome starter.Outcome, err error) {
	for _, notice := range outcome.Notices {
		op.stderr.Notices([]string{t.String() + ": " + notice})
	}
	switch {
	case err != nil:
		op.printError(fmt.Errorf("%s: %w", t, err))
	case op.json:
	case op.detach:
		op.stdout.Printf("%s: request %s is admitted\n", t, outcome.RequestID)
	case t.isSandbox():
		op.stdout.Printf("%s is %s\n", t, stateInWords(outcome.State))
	default:
		op.stdout.Printf("%s\n", describeRemoved(sandbox.Ref(t), outcome))
	}
}

// exitStatusOf returns the exit code that all the failures have, or 1 if they differ.
func exitStatusOf(results []targetResult) error {
	status := 0
	for _, result := range results {
		if result.Error == nil {
			continue
		}
		if status != 0 && status != exitCode(result.Error) {
			return exitStatus(1)
		}
		status = exitCode(result.Error)
	}
	return exitStatus(status)
}
