package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
)

var installSize = treeSize{files: 34_000, bytes: 400_000_000}

// installs times sandboxes of a project whose install.sh unpacks a large archive, and of one that unpacks it ten times.
func installs(r *rig) {
	image := r.makeDependencyImage()
	defer r.sh("docker rmi --force %s", image)
	defer r.removeSandboxes()
	recreateScript, removeScript := r.makePlainContainer(image)
	defer r.sh("%s", removeScript)

	usual := r.newInstalledProject("usual", image, 1)
	tenfold := r.newInstalledProject("tenfold", image, 10)
	empty := &installedProject{rig: r, name: "empty", flags: "--image " + r.image}
	r.sh("respawn create empty --agent scripted %s; sync", empty.flags)

	printHeader("respawn", "Beside")
	script := &trial{run: r.script("%s", recreateScript)}
	for _, work := range []struct {
		name   string
		trial  func(*installedProject) *trial
		beside *trial
		target float64
	}{
		{"`create`, beside the script", (*installedProject).create, script, 1.75},
		{"`reset`, beside the script", (*installedProject).reset, script, 1.75},
		{"recycle-resume, beside the script", (*installedProject).resume, script, 1.75},
		{"`fork` into a new sandbox, beside the script", (*installedProject).fork, script, 2},
		{"The first turn, beside that in an empty workspace", (*installedProject).firstTurn, empty.firstTurn(), 1.5},
		{"A later turn, beside the same", (*installedProject).laterTurn, empty.laterTurn(), 1.5},
	} {
		withUsual, withTenfold := work.trial(usual), work.trial(tenfold)
		work.beside.times = nil
		interleave(*rounds, withUsual, work.beside, withTenfold)
		printRow(work.name, withUsual.times, work.beside.times, work.target)
		printRow("With ten times the files, beside the row above", withTenfold.times, withUsual.times, 1.5)
	}
	fmt.Printf("\nA fork adds %d kB to the bucket.\n", usual.bytesOfFork()/1e3)
	usual.timeColdHost()
}

// makeDependencyImage returns an image that has the large archive.
func (r *rig) makeDependencyImage() string {
	r.makeTree(installSize)
	image := filepath.Base(r.home) + "-dependencies"
	r.sh(`tar -C tree -cf dependencies.tar .; rm -r tree
		docker create --name %s %s true; docker cp dependencies.tar %[1]s:/; docker commit %[1]s %[1]s; docker rm %[1]s`,
		image, r.image)
	return image
}

// installedProject has one sandbox of its own name, and at times a second.
type installedProject struct {
	*rig
	name, flags string
}

// newInstalledProject makes a repository whose install.sh unpacks the image's archive some times, and its first
// sandbox.
func (r *rig) newInstalledProject(name, image string, copies int) *installedProject {
	const script = "for n in $(seq %d); do mkdir -p node_modules/$n; tar -C node_modules/$n -xf /dependencies.tar; done\n"
	r.write(name+"/.respawn/install.sh", fmt.Sprintf(script, copies))
	r.write(name+"/.respawn/setup.sh", "true\n")
	r.write(name+"/package-lock.json", "{}\n")
	r.write(name+"/.gitignore", "node_modules\n")
	r.commitAll(name)

	p := &installedProject{rig: r, name: name, flags: "--image " + image + " --repo " + name}
	took := timeOnce(func() { r.sh("respawn create %s --agent scripted --idle-pause never %s", name, p.flags) })
	fmt.Printf("With %d files, the first `create` takes %d ms, and runs the script.\n\n",
		int64(copies)*installSize.files, took.Milliseconds())
	return p
}

func (r *rig) commitAll(dir string) {
	r.sh("cd %s; git init -q; git add .; git -c user.name=bench -c user.email=bench@example.com commit -qm Start", dir)
}

func (p *installedProject) removeSecond(int) {
	_, _ = p.client.Remove(context.Background(), p.name+"-2") // In the first round there may be none.
}

func (p *installedProject) create() *trial {
	return &trial{before: p.removeSecond, run: p.script("respawn create %s-2 --agent scripted %s", p.name, p.flags)}
}

func (p *installedProject) reset() *trial {
	return &trial{before: p.laterTurn().run, run: p.script("respawn reset %s --yes", p.name)}
}

func (p *installedProject) resume() *trial {
	return &trial{before: p.script("respawn recycle %s", p.name), run: p.script("respawn resume %s", p.name)}
}

func (p *installedProject) fork() *trial {
	before := func(round int) {
		p.removeSecond(round)
		p.laterTurn().run(round)
	}
	return &trial{before: before, run: p.script("respawn fork %s %[1]s-2", p.name)}
}

func (p *installedProject) firstTurn() *trial {
	before := func(round int) {
		p.removeSecond(round)
		p.create().run(round)
	}
	return &trial{before: before, run: p.script(`respawn prompt %s-2 "!echo $N > notes"`, p.name)}
}

func (p *installedProject) laterTurn() *trial {
	return &trial{run: p.script(`respawn prompt %s "!echo $N >> notes"`, p.name)}
}

func (p *installedProject) bytesOfFork() int64 {
	bucketBytes := func() int64 { return must(strconv.ParseInt(strings.Fields(p.sh("du -sb bucket"))[0], 10, 64)) }
	fork := p.fork()
	fork.before(0)
	before := bucketBytes()
	fork.run(0)
	return bucketBytes() - before
}

// timeColdHost times a create whose install is in the bucket alone.
func (p *installedProject) timeColdHost() {
	create := p.create()
	create.before = func(int) {
		p.removeSandboxes()
		p.dropInstalls()
		p.sh("sync")
	}
	interleave(slowRounds(), create)
	fmt.Printf("\nOn a host whose cache is cold, `create` takes %s ms.\n", create.times)
}
