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
	r.withModel(func(network string) {
		fmt.Println("| Agent | Whole, ms (p95) | respawn | Setup | The agent's start and load |\n|---|---|---|---|---|")
		for _, agent := range []string{"claude", "codex"} {
			timeAgent(r, agent, network)
		}
	})
}

const modelFlags = "-e ANTHROPIC_BASE_URL=http://model:8080 -e OPENAI_BASE_URL=http://model:8080/v1"

// withModel makes the default image the real agents', and calls run with a network that has the stand-in model. The
// stand-in's container has the same name as the network.
func (r *rig) withModel(run func(network string)) {
	r.write("secrets.env", "ANTHROPIC_API_KEY=made-up-key\nOPENAI_API_KEY=made-up-key\n")
	r.stop()
	r.start("--base-image", must(r.engine.MakeImage(testenv.Node)))

	network := filepath.Base(r.home)
	r.sh(`docker network create --internal %s
		docker create --name %[1]s --network %[1]s --network-alias model %s /standin model
		docker cp %[3]s %[1]s:/standin; docker start %[1]s`, network, r.image, r.buildStandin())
	defer r.sh("docker rm --force %s; docker network rm %[1]s", network)
	defer r.removeSandboxes()
	run(network)
}

// buildStandin returns the path of the program that plays a model, a web server and the internet.
func (r *rig) buildStandin() string {
	source := testenv.Root("testsuite/internal/standin")
	build := exec.CommandContext(context.Background(), "go", "build", "-o", r.path("standin"), source)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	check(build.Run())
	return r.path("standin")
}

// timeAgent prints how the time of a resume divides between respawn, setup and the agent.
func timeAgent(r *rig, agent, network string) {
	r.sh(`respawn create web --agent %s --network %s --setup setup.sh --repo small %s
		respawn prompt web "The codeword is PELICAN."`, agent, network, modelFlags)
	defer r.sh("respawn rm web --yes")

	var totalTimes, respawnTimes, setupTimes, loadTimes times
	for range slowRounds() {
		r.sh("respawn recycle web")
		total, steps := r.timeResume("web")
		setup := steps[api.StepRunningSetup]
		load := steps[api.StepLoadingConversation]
		totalTimes = append(totalTimes, total)
		respawnTimes = append(respawnTimes, total-setup-load)
		setupTimes = append(setupTimes, setup)
		loadTimes = append(loadTimes, load)
	}
	fmt.Printf("| %s | %s | %s | %s | %s |\n", agent, totalTimes, respawnTimes, setupTimes, loadTimes)
}
