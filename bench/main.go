// Command bench times respawn beside the docker, kubectl, tar and restic commands that a user would
// otherwise write. It is part of dev. docs/performance.md has the method and the figures.
package main

import (
	"flag"
	"fmt"
	"log"
	"slices"
	"strings"
)

var (
	rounds = flag.Int("rounds", 15, "rounds of each quick comparison; the slow ones take a third as many")
	only   = flag.String("only",
		"operations,checkpoints,restores,installs,attempts,projects,sizes,scale,agents,gateway,cluster", "the parts to run")
)

var parts = []struct {
	name string
	run  func()
}{
	{"operations", onDocker(operations)},
	{"checkpoints", onDocker(checkpoints)},
	{"restores", onDocker(restores)},
	{"installs", onDocker(installs)},
	{"attempts", onDocker(attempts)},
	{"projects", onDocker(projects)},
	{"sizes", onDocker(sizes)},
	{"scale", onDocker(scale)},
	{"listing", onDocker(scaleListing)},
	{"agents", onDocker(agents)},
	{"gateway", onDocker(gateway)},
	{"cluster", cluster},
}

func onDocker(run func(*rig)) func() {
	return func() { withRig(nil, run) }
}

func main() {
	flag.Parse()
	log.SetFlags(0)
	chosen := strings.Split(*only, ",")
	for _, part := range parts {
		if slices.Contains(chosen, part.name) {
			fmt.Printf("\n## %s\n\n", part.name)
			part.run()
		}
	}
}

func slowRounds() int { return max(*rounds/3, 1) }

func halfRounds() int { return *rounds/2 + 1 }

func must[T any](value T, err error) T {
	check(err)
	return value
}

// check panics on an error, rather than exit, so that deferred calls still remove what a part has made.
func check(err error) {
	if err != nil {
		panic(err)
	}
}
