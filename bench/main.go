// Command bench times respawn beside the docker, tar and restic commands that a user would
// otherwise write. docs/performance.md has the method and the figures.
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
	only   = flag.String("only", "operations,checkpoints,restores,scale,agents", "the parts to run")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	for _, part := range []struct {
		name string
		run  func(*rig)
	}{{"operations", operations}, {"checkpoints", checkpoints}, {"restores", restores}, {"scale", scale}, {"agents", agents}} {
		if slices.Contains(strings.Split(*only, ","), part.name) {
			fmt.Printf("\n## %s\n\n", part.name)
			withRig(part.run)
		}
	}
}
