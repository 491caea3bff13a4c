package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/starter"
)

const (
	treeFiles = 41_000
	treeBytes = 450_000_000
)

// makeTree copies Go source from the module cache, passing over files that would take it off its size.
func (r *rig) makeTree() {
	cache := must(testenv.Output(context.Background(), []string{"HOME=" + os.Getenv("HOME"), "GOMODCACHE=" + os.Getenv("GOMODCACHE")}, "go", "env", "GOMODCACHE"))
	files, bytes := 0, int64(0)
	for pass := 0; files < treeFiles; pass++ {
		check(filepath.WalkDir(cache, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || files == treeFiles || !entry.Type().IsRegular() || !strings.HasSuffix(path, ".go") {
				return err
			}
			const mean, leeway = treeBytes / treeFiles, 1 << 20
			size := must(entry.Info()).Size()
			if off := bytes + size - int64(files+1)*mean; off < leeway && (off > -leeway || size > mean) {
				r.write(filepath.Join("tree", fmt.Sprint(pass), strings.TrimPrefix(path, cache)), string(must(os.ReadFile(path))))
				files, bytes = files+1, bytes+size
			}
			return nil
		}))
	}
	fmt.Printf("The tree has %d files and %d MB.\n\n", files, bytes/1e6)
}

func checkpoints(r *rig) {
	r.makeTree()
	ctx, slow := context.Background(), max(*rounds/3, 1)
	quiet := func(int) { r.sh("sync") } // so that no trial pays for another's writes
	r.create("big")
	header("respawn", "Beside")

	t := interleave(slow,
		trial{run: r.line("respawn checkpoint big"), before: func(round int) {
			must(r.client.Remove(ctx, "big"))
			r.create("big")
			r.sh("respawn cp tree/. big:")
			quiet(round)
		}},
		trial{before: quiet, run: r.line("tar -C tree -c . | zstd -3 -T2 -q -f -o tree.tar.zst")},
		trial{before: r.line("rm -rf restic; restic init -q -r restic; sync"), run: r.line("restic backup -q -r restic tree")})
	row("First checkpoint, beside `tar \\| zstd -3 -T2`", t[0], t[1], 1.75)
	row("The same, beside `restic backup`", t[0], t[2], 1)

	r.write("edit.sh", `find . -type f | sort | sed -n "$(($1 + 1))~4100p" | while read -r file; do sed -i "1i // edited" "$file"; done`)
	t = interleave(slow,
		trial{before: r.line(`respawn exec big -- sh -c "$(cat edit.sh)" sh $N`), run: r.line("respawn checkpoint big")},
		trial{before: r.line("cd tree; sh ../edit.sh $N"), run: r.line("restic backup -q -r restic tree")})
	row("Checkpoint after ten edits, beside `restic backup`", t[0], t[1], 0.2)
	all := must(r.client.Checkpoints(ctx, "big"))
	fmt.Printf("\nThe first checkpoint stored %d MB, and the last %d kB.\n", all[0].Bytes/1e6, all[len(all)-1].Bytes/1e3)
}

func restores(r *rig) {
	r.makeTree()
	r.create("big")
	r.sh("respawn cp tree/. big:; tar -C tree -c . | zstd -3 -T2 -q -o tree.tar.zst")
	header("respawn", "Beside")
	var unpacking times
	t := interleave(max(*rounds/3, 1),
		trial{before: r.line("respawn recycle big; sync"), run: r.line("respawn resume big")},
		trial{before: r.line("rm -rf out; mkdir out; sync"), run: r.line("zstd -dc tree.tar.zst | tar -C out -x")},
		trial{before: r.line("respawn recycle big; sync"), run: func(round int) {
			if took := timeSteps(r, "big")[api.StepRestoringWorkspace]; round > 0 {
				unpacking = append(unpacking, took)
			}
		}})
	row("Restore, as a whole `resume`, beside `zstd -d \\| tar x`", t[0], t[1], 1.25)
	row("Its step that restores the workspace, beside the same", unpacking, t[1], 1.25)
}

// timeSteps resumes a sandbox, and returns how long each step took as its client saw it. "" is the whole.
func timeSteps(r *rig, name string) map[string]time.Duration {
	took, began, since := map[string]time.Duration{}, time.Now(), time.Now()
	must(r.client.Resume(context.Background(), name, starter.Observe(starter.Observer{Step: func(step starter.Step) {
		if step.Ended {
			took[step.Label] = time.Since(since)
		} else if step.Detail == "" {
			since = time.Now()
		}
	}})))
	took[""] = time.Since(began)
	return took
}
