package main

import (
	"context"
	"fmt"
)

// attempts times a try of eight beside a try of one, in a project whose install is warm.
func attempts(r *rig) {
	image := r.makeDependencyImage()
	defer r.sh("docker rmi --force %s", image)
	defer r.removeSandboxes()
	project := r.newInstalledProject("usual", image, 1)
	r.sh(`respawn prompt usual '!echo first > notes'; sync`)

	one, eight := project.try(1), project.try(8)
	interleave(*rounds, one, eight)
	printHeader("`-n 8`", "`-n 1`")
	printRow("`try`, with a turn that edits a file and a check", eight.times, one.times, 5)
}

func (p *installedProject) try(count int) *trial {
	removeAttempts := func(int) {
		for _, box := range must(p.client.List(context.Background(), nil)) {
			if box.MadeBy != nil {
				must(p.client.Remove(context.Background(), box.Name))
			}
		}
	}
	command := fmt.Sprintf(`respawn try %s "!echo $N >> notes" -n %d --check 'test -s notes'`, p.name, count)
	return &trial{before: removeAttempts, run: p.script("%s", command)}
}
