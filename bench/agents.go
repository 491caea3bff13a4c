package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/dev/testenv"
)

// agents times a recycle-resume of the real CLIs, on a network that reaches a stand-in model and nothing else.
func agents(r *rig) {
	r.write("secrets.env", "ANTHROPIC_API_KEY=made-up-key\nOPENAI_API_KEY=made-up-key\n")
	r.stop()
	r.start("--base-image", must(r.engine.MakeImage(testenv.Node)))
	build := exec.CommandContext(context.Background(), "go", "build", "-o", r.path("standin"), testenv.Root("testsuite/internal/standin"))
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	check(build.Run())
	network := filepath.Base(r.home)
	r.sh(`docker network create --internal %s; docker create --name %[1]s --network %[1]s --network-alias model %s /standin model
		docker cp standin %[1]s:/standin; docker start %[1]s`, network, r.image)
	defer r.sh("docker rm --force %s; docker network rm %[1]s", network)

	fmt.Println("| Agent | Whole, ms (p95) | respawn | Setup | The agent's start and load |\n|---|---|---|---|---|")
	for _, agent := range []string{"claude", "codex"} {
		func() {
			r.sh(`respawn create web --agent %s --network %s --setup setup.sh --repo small -e ANTHROPIC_BASE_URL=http://model:8080 -e OPENAI_BASE_URL=http://model:8080/v1
				respawn prompt web "The codeword is PELICAN."`, agent, network)
			defer r.sh("respawn rm web --yes")
			var whole, own, setup, load times
			for range max(*rounds/3, 1) {
				r.sh("respawn recycle web")
				took := timeSteps(r, "web")
				whole, setup, load = append(whole, took[""]), append(setup, took[api.StepRunningSetup]), append(load, took[api.StepLoadingConversation])
				own = append(own, took[""]-took[api.StepRunningSetup]-took[api.StepLoadingConversation])
			}
			fmt.Printf("| %s | %s | %s | %s | %s |\n", agent, whole, own, setup, load)
		}()
	}
}
