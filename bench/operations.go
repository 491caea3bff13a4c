package main

import (
	"context"
	"fmt"
)

// operations times each everyday operation beside the docker commands that do the like.
func operations(r *rig) {
	r.create("web")
	r.sh("respawn prompt web hello")

	container := "bench-" + r.status("web").ID
	recreateScript, removeScript := r.makePlainContainer(container)
	defer r.sh("%s", removeScript)

	isolated := container + "-apart"
	r.sh(`docker network create --opt com.docker.network.bridge.enable_icc=false %s
		docker run --detach --init --name %[1]s --network %[1]s %s sleep infinity`, isolated, r.image)
	defer r.sh("docker rm --force %s; docker network rm %[1]s", isolated)

	printHeader("respawn", "Beside")
	compareRestarts(r, container, isolated)
	compareResets(r, recreateScript)
	compareConversationCommands(r, container)
}

// makePlainContainer makes what a user would have in the place of a sandbox. It returns the scripts that make it anew,
// and that remove it.
func (r *rig) makePlainContainer(name string) (recreate, remove string) {
	create := fmt.Sprintf(`docker run --detach --init --name %s --volume %[1]s:/workspace %s sleep infinity
		docker cp small %[1]s:/workspace/project; docker exec %[1]s sh -c true`, name, r.image)
	remove = fmt.Sprintf("docker rm --force %s; docker volume rm %[1]s", name)
	r.sh("%s", create)
	return remove + "; " + create, remove
}

func compareRestarts(r *rig, container, isolated string) {
	const restartScript = "docker restart %s; docker exec %[1]s sh -c true"
	restart := &trial{run: r.script("respawn restart web")}
	docker := &trial{run: r.script(restartScript, container)}
	dockerIsolated := &trial{run: r.script(restartScript, isolated)}
	interleave(*rounds, restart, docker, dockerIsolated)
	printRow("`restart`, beside `docker restart`, `exec`", restart.times, docker.times, 1.25)
	printRow("The same, of a container that is kept from others as a sandbox is",
		restart.times, dockerIsolated.times, 1.25)
}

func compareResets(r *rig, recreateScript string) {
	reset := &trial{run: r.script("respawn reset web --yes")}
	docker := &trial{run: r.script("%s", recreateScript)}
	resume := &trial{
		before: func(int) { must(r.client.Recycle(context.Background(), "web")) },
		run:    r.script("respawn resume web"),
	}
	interleave(*rounds, reset, docker, resume)
	printRow("`reset`, beside `docker rm -f`, `volume rm`, `run`, `cp`, `exec`", reset.times, docker.times, 1.15)
	printRow("recycle-resume, beside the same", resume.times, docker.times, 1.15)
}

func compareConversationCommands(r *rig, container string) {
	docker := &trial{run: r.script("docker exec %s true", container)}
	prompt := &trial{run: r.script("respawn prompt web hello")}
	newConversation := &trial{run: r.script("respawn new web/new-$N")}
	fork := &trial{run: r.script("respawn fork web web/fork-$N")}
	interleave(2*(*rounds), docker, prompt, newConversation, fork)
	printRow("`prompt`, beside `docker exec true`", prompt.times, docker.times, 2)
	printRow("`new`, beside the same", newConversation.times, docker.times, 1.5)
	printRow("`fork`, beside the same", fork.times, docker.times, 1.5)
}
