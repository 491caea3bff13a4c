package starter_test

import (
	"context"
	"fmt"
	"log"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// With respawn dev running, this makes a sandbox, throws its container away, and asks the agent what it knows.
func Example() {
	ctx := context.Background()
	client, err := starter.FromEnvironment()
	check(err)
	defer client.Close()

	_, err = client.Create(ctx, "example", sandbox.Spec{Agent: sandbox.Agent{Name: sandbox.Scripted}})
	check(err)
	main := sandbox.Ref{Sandbox: "example"}
	_, err = client.Prompt(ctx, main, "The codeword is PELICAN.")
	check(err)
	_, err = client.Recycle(ctx, "example")
	check(err)

	reply, err := client.Prompt(ctx, main, "What is the codeword?")
	check(err)
	fmt.Println(reply.Reply, reply.Memory)

	removed, err := client.Remove(ctx, "example")
	check(err)
	fmt.Println(removed.State)
	// Output:
	// I remember PELICAN. native
	// removed
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
