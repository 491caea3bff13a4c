package starter_test

import (
	"context"
	"fmt"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// Triage is another team's workflow. It puts a question to an agent in a sandbox of its own.
func Triage(ctx workflow.Context, ticket, question string) (answer string, err error) {
	var agents *Agents
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Hour})
	if err := workflow.ExecuteActivity(ctx, agents.Create, ticket).Get(ctx, nil); err != nil {
		return "", err
	}
	defer func() {
		ctx, _ := workflow.NewDisconnectedContext(ctx)
		_ = workflow.ExecuteActivity(ctx, agents.Remove, ticket).Get(ctx, nil)
	}()
	err = workflow.ExecuteActivity(ctx, agents.Ask, ticket, question).Get(ctx, &answer)
	return answer, err
}

// Agents are activities over a client.
type Agents struct{ respawn *starter.Client }

func (a *Agents) Create(ctx context.Context, name string) error {
	_, err := a.respawn.Create(ctx, name, sandbox.Spec{Agent: sandbox.Agent{Name: sandbox.Scripted}}, once(ctx))
	return final(err)
}

func (a *Agents) Ask(ctx context.Context, name, question string) (string, error) {
	reply, err := a.respawn.Prompt(ctx, sandbox.Ref{Sandbox: name}, question, once(ctx))
	return reply.Reply, final(err)
}

func (a *Agents) Remove(ctx context.Context, name string) error {
	_, err := a.respawn.Remove(ctx, name, once(ctx))
	return final(err)
}

// once gives every attempt at an activity the same request id, so a retry waits for the first.
func once(ctx context.Context) starter.Option {
	info := activity.GetInfo(ctx)
	return starter.RequestID(info.WorkflowExecution.RunID + "-" + info.ActivityID)
}

// final stops the retries of a request that has had its answer.
func final(err error) error {
	if code := sandbox.CodeOf(err); code != "" && code != sandbox.CodeUnavailable {
		return temporal.NewNonRetryableApplicationError(err.Error(), string(code), nil)
	}
	return err
}

// A workflow drives a sandbox through activities. It may run in any namespace, or on another Temporal.
func Example_workflow() {
	respawn, err := starter.FromEnvironment()
	check(err)
	defer respawn.Close()

	tickets := worker.New(ownTemporal, "tickets", worker.Options{})
	tickets.RegisterWorkflow(Triage)
	tickets.RegisterActivity(&Agents{respawn})
	check(tickets.Start())
	defer tickets.Stop()

	ctx := context.Background()
	options := client.StartWorkflowOptions{TaskQueue: "tickets"}
	run, err := ownTemporal.ExecuteWorkflow(ctx, options, Triage, "ticket-17", "!echo It is a duplicate.")
	check(err)
	var answer string
	check(run.Get(ctx, &answer))
	fmt.Println(answer)
	// Output: It is a duplicate.
}
