package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/dev/testenv"
)

const (
	treeFiles    = 41_000
	treeBytes    = 450_000_000
	meanFileSize = treeBytes / treeFiles
)

// makeTree fills the folder "tree" with Go source from the module cache, which it goes over again if it is too small.
func (r *rig) makeTree() {
	env := []string{"HOME=" + os.Getenv("HOME"), "GOMODCACHE=" + os.Getenv("GOMODCACHE")}
	cache := must(testenv.Output(context.Background(), env, "go", "env", "GOMODCACHE"))
	var size treeSize
	for pass := 0; size.files < treeFiles; pass++ {
		check(filepath.WalkDir(cache, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			if size.files == treeFiles || !entry.Type().IsRegular() || !strings.HasSuffix(path, ".go") {
				return nil
			}
			fileSize := must(entry.Info()).Size()
			if !size.staysOnTarget(fileSize) {
				return nil
			}
			name := filepath.Join("tree", strconv.Itoa(pass), strings.TrimPrefix(path, cache))
			r.write(name, string(must(os.ReadFile(path))))
			size.files++
			size.bytes += fileSize
			return nil
		}))
	}
	fmt.Printf("The tree has %d files and %d MB.\n\n", size.files, size.bytes/1e6)
}

type treeSize struct{ files, bytes int64 }

// staysOnTarget reports whether one more file keeps the tree near the mean file size, or brings it back up to that.
func (s treeSize) staysOnTarget(fileSize int64) bool {
	const leeway = 1 << 20
	excess := s.bytes + fileSize - (s.files+1)*meanFileSize
	return excess < leeway && (excess > -leeway || fileSize > meanFileSize)
}

// checkpoints times checkpoints of a large workspace. The disk is synced before each first checkpoint, so that no
// trial pays for another's writes.
func checkpoints(r *rig) {
	r.makeTree()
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
	r.makeTree()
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
