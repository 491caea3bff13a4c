package main

import (
	"context"
	"fmt"

	"github.com/respawn/respawn/internal/api"
)

var workspaceSize = treeSize{files: 41_000, bytes: 450_000_000}

// checkpoints times checkpoints of a large workspace. The disk is synced before each first checkpoint, so that no
// trial pays for another's writes.
func checkpoints(r *rig) {
	r.makeTree(workspaceSize)
	r.create("big")
	printHeader("respawn", "Beside")
	compareFirstCheckpoints(r)
	compareLaterCheckpoints(r)
	all := must(r.client.Checkpoints(context.Background(), "big"))
	first, last := all[0], all[len(all)-1]
	fmt.Printf("\nThe first checkpoint stored %d MB, and the last %d kB.\n", first.Bytes/1e6, last.Bytes/1e3)
}

func compareFirstCheckpoints(r *rig) {
	checkpoint := &trial{
		before: func(int) {
			must(r.client.Remove(context.Background(), "big"))
			r.create("big")
			r.sh("respawn cp tree/. big:; sync")
		},
		run: r.script("respawn checkpoint big"),
	}
	tar := &trial{
		before: r.script("sync"),
		run:    r.script("tar -C tree -c . | zstd -3 -T2 -q -f -o tree.tar.zst"),
	}
	restic := &trial{
		before: r.script("rm -rf restic; restic init -q -r restic; sync"),
		run:    r.script("restic backup -q -r restic tree"),
	}
	interleave(slowRounds(), checkpoint, tar, restic)
	printRow("First checkpoint, beside `tar \\| zstd -3 -T2`", checkpoint.times, tar.times, 1.75)
	printRow("The same, beside `restic backup`", checkpoint.times, restic.times, 1)
}

// editScript edits every 4,100th file, which is ten of them. Its argument, the round, says where to start.
const editScript = `find . -type f | sort | sed -n "$(($1 + 1))~4100p" |
	while read -r file; do sed -i "1i // edited" "$file"; done`

func compareLaterCheckpoints(r *rig) {
	r.write("edit.sh", editScript)
	checkpoint := &trial{
		before: r.script(`respawn exec big -- sh -c "$(cat edit.sh)" sh $N`),
		run:    r.script("respawn checkpoint big"),
	}
	restic := &trial{
		before: r.script("cd tree; sh ../edit.sh $N"),
		run:    r.script("restic backup -q -r restic tree"),
	}
	interleave(slowRounds(), checkpoint, restic)
	printRow("Checkpoint after ten edits, beside `restic backup`", checkpoint.times, restic.times, 0.2)
}

// restores times the resume of a recycled sandbox with a large workspace.
func restores(r *rig) {
	r.makeTree(workspaceSize)
	r.create("big")
	r.sh("respawn cp tree/. big:; tar -C tree -c . | zstd -3 -T2 -q -o tree.tar.zst")
	printHeader("respawn", "Beside")

	recycle := r.script("respawn recycle big; sync")
	resume := &trial{before: recycle, run: r.script("respawn resume big")}
	tar := &trial{
		before: r.script("rm -rf out; mkdir out; sync"),
		run:    r.script("zstd -dc tree.tar.zst | tar -C out -x"),
	}
	var restoreStepTimes times
	resumeInSteps := &trial{before: recycle, run: func(round int) {
		_, steps := r.timeResume("big")
		if round > 0 {
			restoreStepTimes = append(restoreStepTimes, steps[api.StepRestoringWorkspace])
		}
	}}
	interleave(slowRounds(), resume, tar, resumeInSteps)
	printRow("Restore, as a whole `resume`, beside `zstd -d \\| tar x`", resume.times, tar.times, 1.25)
	printRow("Its step that restores the workspace, beside the same", restoreStepTimes, tar.times, 1.25)
}
