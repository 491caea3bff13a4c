package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/respawn/respawn/internal/dev/testenv"
)

// way is one by which curl in a sandbox reaches the stand-in internet.
type way struct{ name, box, curl string }

var (
	direct = way{
		box:  "direct",
		curl: "--cacert authority.pem --resolve docs.example.com:443:" + testenv.PublicAddress + " https://docs.example.com",
	}
	throughGateway = []way{
		{"through a tunnel", "behind", "https://docs.example.com"},
		{"with a secret put in", "behind", `-H "Authorization: Bearer $API_TOKEN" https://api.example.com`},
	}
)

const (
	gatewayFlags      = "--allow docs.example.com --inject API_TOKEN=api.example.com"
	requestsPerRound  = 100
	downloadMebibytes = 256
)

// gateway times a sandbox that is behind the gateway beside one that is not.
func gateway(r *rig) {
	internet := must(r.engine.StartInternet(r.buildStandin(), r.home))
	defer internet.Close()
	defer r.removeSandboxes()
	r.write("secrets.env", "API_TOKEN=made-up-api-token\n")
	r.stop()
	r.env = append(r.env, "SSL_CERT_FILE="+internet.Authority)
	r.start()

	create := "respawn create --agent scripted --setup setup.sh --repo small --idle-pause never --image " + r.image
	r.sh("%s direct --network %s; respawn cp %s direct:", create, testenv.InternetNetwork, internet.Authority)
	r.sh("%s behind %s", create, gatewayFlags)
	compareRequests(r)
	fmt.Println()
	printHeader("With the gateway", "Without")
	compareDownloads(r)
	compareCreates(r, create)
}

// timeCurl returns how long each transfer took by curl's own clock, which leaves out the way into the sandbox.
func (r *rig) timeCurl(w way, path string) (took times) {
	r.write("curl.sh", `curl -sS --fail --fail-early --http1.1 -o /dev/null -w '%{time_total}\n' `+w.curl+"'"+path+"'")
	for seconds := range strings.FieldsSeq(r.sh(`respawn exec %s -- sh -c "$(cat curl.sh)"`, w.box)) {
		took = append(took, time.Duration(must(strconv.ParseFloat(seconds, 64))*float64(time.Second)))
	}
	return took
}

// interleaveWays is [interleave] for what times itself.
func interleaveWays(rounds int, measure func(way) times) map[way]times {
	measured := map[way]times{}
	for round := range rounds + 1 {
		for _, w := range append([]way{direct}, throughGateway...) {
			if took := measure(w); round > 0 {
				measured[w] = append(measured[w], took...)
			}
		}
	}
	return measured
}

func compareRequests(r *rig) {
	measured := interleaveWays(*rounds, func(w way) times {
		// The first request makes the connection, and the others use it.
		return r.timeCurl(w, fmt.Sprintf("/?[0-%d]", requestsPerRound))[1:]
	})
	fmt.Println("| Work | With the gateway, ms (p95) | Without, ms (p95) | Added | Target |\n|---|---|---|---|---|")
	for _, w := range throughGateway {
		added := measured[w].median() - measured[direct].median()
		fmt.Printf("| A request %s | %s | %s | %.2f | 5: %s |\n", w.name, measured[w].precisely(),
			measured[direct].precisely(), milliseconds(added), verdict(added < 5*time.Millisecond))
	}
}

func compareDownloads(r *rig) {
	measured := interleaveWays(*rounds, func(w way) times {
		return r.timeCurl(w, fmt.Sprintf("/download?mib=%d", downloadMebibytes))
	})
	for _, w := range throughGateway {
		printRow(fmt.Sprintf("A download of %d MiB %s", downloadMebibytes, w.name), measured[w], measured[direct], 2)
	}
}

func compareCreates(r *rig, create string) {
	remove := func(int) { _, _ = r.client.Remove(context.Background(), "new") } // There may be none.
	behind := &trial{before: remove, run: r.script("%s new %s", create, gatewayFlags)}
	open := &trial{before: remove, run: r.script("%s new", create)}
	closed := &trial{before: remove, run: r.script("%s new --network none", create)}
	interleave(*rounds, behind, open, closed)
	printRow("`create`", behind.times, open.times, 1.15)
	printRow("The same, beside one with `--network none`", behind.times, closed.times, 1.15)

	r.sh("respawn rm behind --yes")
	restartWorker := func(round int) {
		remove(round)
		r.stop() // A worker that leaves takes an unused gateway with it.
		r.start()
		r.sh("%s new; respawn rm new --yes", create) // A worker's first create is slower, with or without a gateway.
	}
	first := &trial{before: restartWorker, run: behind.run}
	plain := &trial{before: restartWorker, run: open.run}
	interleave(slowRounds(), first, plain)
	printRow("The `create` that has to start the host's gateway", first.times, plain.times, 1.15)
}
