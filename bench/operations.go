package main

import (
	"context"
	"fmt"
)

func operations(r *rig) {
	r.create("web")
	r.sh("respawn prompt web hello")
	name := "bench-" + r.status("web").ID
	fresh := fmt.Sprintf(`docker run --detach --init --name %s --volume %[1]s:/workspace %s sleep infinity
		docker cp small %[1]s:/workspace/project; docker exec %[1]s sh -c true`, name, r.image)
	remove := fmt.Sprintf("docker rm --force %s; docker volume rm %[1]s", name)
	r.sh("%s", fresh)
	defer r.sh("%s", remove)
	apart := name + "-apart"
	r.sh("docker network create --opt com.docker.network.bridge.enable_icc=false %s; docker run --detach --init --name %[1]s --network %[1]s %s sleep infinity", apart, r.image)
	defer r.sh("docker rm --force %s; docker network rm %[1]s", apart)

	header("respawn", "Beside")
	const restart = "docker restart %s; docker exec %[1]s sh -c true"
	t := interleave(*rounds, trial{run: r.line("respawn restart web")}, trial{run: r.line(restart, name)}, trial{run: r.line(restart, apart)})
	row("`restart`, beside `docker restart`, `exec`", t[0], t[1], 1.25)
	row("The same, of a container that is kept from others as a sandbox is", t[0], t[2], 1.25)

	t = interleave(*rounds,
		trial{run: r.line("respawn reset web --yes")},
		trial{run: r.line("%s; %s", remove, fresh)},
		trial{before: func(int) { must(r.client.Recycle(context.Background(), "web")) }, run: r.line("respawn resume web")})
	row("`reset`, beside `docker rm -f`, `volume rm`, `run`, `cp`, `exec`", t[0], t[1], 1.15)
	row("recycle-resume, beside the same", t[2], t[1], 1.15)

	t = interleave(2**rounds,
		trial{run: r.line("docker exec %s true", name)},
		trial{run: r.line("respawn prompt web hello")},
		trial{run: r.line("respawn new web/new-$N")},
		trial{run: r.line("respawn fork web web/fork-$N")})
	row("`prompt`, beside `docker exec true`", t[1], t[0], 2)
	row("`new`, beside the same", t[2], t[0], 1.5)
	row("`fork`, beside the same", t[3], t[0], 1.5)
}
