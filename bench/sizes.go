package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// sizeCases run one after another in one sandbox. Only the checkpoint after change is measured.
var sizeCases = []struct {
	work, prepare, change string
	targetBytes           int64
}{
	{"`mv` of one file of 100 MB", "head -c 100000000 /dev/urandom > file", "mv file file.moved", 1e6},
	{
		"`mv` of a folder of 10,000 files, 100 MB in all",
		"mkdir dir; for i in $(seq 10000); do head -c 10000 /dev/urandom > dir/file$i; done", "mv dir dir.moved", 1e6,
	},
	{
		"One byte changed in 200 MB", "head -c 200000000 /dev/urandom > large",
		"printf x | dd of=large bs=1 seek=100000000 conv=notrunc 2>/dev/null", 4e6,
	},
	{
		"One byte inserted in 200 MB", "true",
		"(head -c 50000000 large; printf x; tail -c +50000001 large) > new; mv new large", 4e6,
	},
	{
		"One byte deleted from 200 MB", "true",
		"(head -c 150000000 large; tail -c +150000002 large) > new; mv new large", 4e6,
	},
	{"A sparse file of 5 GB", "true", "echo start > sparse; truncate -s 5000000000 sparse; echo end >> sparse", 1e6},
}

// sizes measures what checkpoints store after moves and edits, and checks that the files come back.
func sizes(r *rig) {
	r.create("box")
	inBox := func(script string) string {
		r.write("script.sh", script)
		return strings.TrimSpace(r.sh(`respawn exec box -- sh -ec "$(cat script.sh)"`))
	}
	fmt.Print("| Change | Stored, kB | Checkpoint, ms | Target, kB |\n|---|---|---|---|\n")
	for _, c := range sizeCases {
		inBox(c.prepare)
		r.sh("respawn checkpoint box")
		inBox(c.change)
		start := time.Now()
		r.sh("respawn checkpoint box")
		took := time.Since(start)

		all := must(r.client.Checkpoints(context.Background(), "box"))
		stored := all[len(all)-1].Bytes
		fmt.Printf("| %s | %.1f | %d | %d: %s |\n",
			c.work, float64(stored)/1e3, took.Milliseconds(), c.targetBytes/1e3, verdict(stored < c.targetBytes))
	}

	const fingerprint = "cat file.moved dir.moved/* large | sha256sum; wc -c < sparse; tail -c 4 sparse"
	before := inBox(fingerprint)
	r.sh("respawn recycle box; respawn resume box")
	if inBox(fingerprint) != before {
		panic("the restored files differ from those that were checkpointed")
	}
	blocks := must(strconv.Atoi(inBox("stat -c %b sparse")))
	fmt.Printf("\nAfter a restore, the sparse file takes %d KiB of disk.\n", blocks/2)
}
