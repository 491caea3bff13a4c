package worker_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"

	"github.com/respawn/respawn/starter"
	"github.com/respawn/respawn/worker"
)

// This runs a worker within another program, on the Temporal that TEMPORAL_ADDRESS names.
func ExampleRun() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	err := worker.Run(ctx, worker.Config{
		Host: "build-1", Runtime: worker.Process, MaxRunning: 20, Logger: slog.New(slog.DiscardHandler),
		Ready: func(string) {
			defer stop()
			client, err := starter.FromEnvironment()
			if err != nil {
				log.Panic(err)
			}
			hosts, _ := client.Hosts(ctx)
			fmt.Println(hosts[0].Name, "is", hosts[0].State, "with room for", hosts[0].MaxRunning)
		},
	})
	if err != nil {
		log.Panic(err)
	}
	// Output: build-1 is up with room for 20
}
