package main

import (
	"context"
	"fmt"

	"github.com/respawn/respawn/internal/dev/testenv"
)

// agentPackages are the dependencies of the real project, since the test image's npm has them with no network.
const agentPackages = "@agentclientprotocol/claude-agent-acp@0.101.0 @google/gemini-cli@0.72.0"

// projects times a real project: it is cloned from a URL, its install.sh is npm ci, and its agent is Claude Code.
func projects(r *rig) {
	r.withModel(func(network string) {
		// The default image has no npm cache. On this one, the agent is among the project's own dependencies.
		image := must(r.engine.MakeImage(testenv.Node))
		r.write("app/.respawn/install.sh", "set -e; npm ci --no-audit --no-fund; export PATH=$PWD/node_modules/.bin:$PATH")
		r.write("app/.npmrc", "install-strategy=shallow\n") // npm's cache has the versions that this picks.
		r.write("app/.gitignore", "node_modules\n")
		r.write("app/package.json", `{"name": "app", "private": true}`)
		r.sh(`docker run --rm --network none --volume "$PWD/app:/app" --workdir /app %s \
			npm install --package-lock-only --no-audit --no-fund %s`, image, agentPackages)
		r.commitAll("app")
		r.sh(`git clone -q --bare app app.git; git -C app.git repack -adq
			docker cp app.git %s:/tmp; docker exec --detach --workdir /tmp %[1]s /standin web :8081`, network)

		flags := fmt.Sprintf("--agent claude --image %s --network %s --repo http://model:8081/app.git %s",
			image, network, modelFlags)
		r.sh("respawn create web %s", flags)
		fmt.Printf("npm ci makes %s files and %s MB.\n\n",
			r.sh("respawn exec web -- find node_modules -type f | wc -l"),
			r.sh("respawn exec web -- tar -c node_modules | wc -c | awk '{ print int($1 / 1e6) }'"))
		timeProject(r, flags)
	})
}

func timeProject(r *rig, flags string) {
	remove := func(name string) func(int) {
		return func(int) { _, _ = r.client.Remove(context.Background(), name) } // There may be none.
	}
	coolHost := func(int) {
		r.removeSandboxes()
		r.dropInstalls()
		r.sh("sync")
	}
	create := r.script("respawn create web %s", flags)
	rows := []struct {
		name string
		trial
	}{
		{"`create` that runs `npm ci`", trial{before: coolHost, run: r.script("respawn create web --no-cache %s", flags)}},
		{"`create` on a host whose cache is cold", trial{before: coolHost, run: create}},
		{"`create`", trial{before: remove("web"), run: create}},
		{"The first turn", trial{run: r.script(`respawn prompt web "The codeword is PELICAN."`)}},
		{"`fork` into a new sandbox", trial{before: remove("copy"), run: r.script("respawn fork web copy")}},
		{"recycle-resume", trial{before: r.script("respawn recycle web"), run: r.script("respawn resume web")}},
		{"`reset`", trial{run: r.script("respawn reset web --yes")}},
	}
	var trials []*trial
	for i := range rows {
		trials = append(trials, &rows[i].trial)
	}
	interleave(slowRounds(), trials...)
	fmt.Println("| Work | ms (p95) |\n|---|---|")
	for _, row := range rows {
		fmt.Printf("| %s | %s |\n", row.name, row.times)
	}
}
