package fleet

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/respawn/respawn/internal/server/records"
)

// surveyTimeout is how long the hosts get to answer.
const surveyTimeout = 8 * time.Second

// Finding is what a host has of a sandbox.
type Finding struct {
	// Observation is nil if the host was not asked or did not answer.
	Observation *records.Observation
	// Warning tells the user of a host that is lost or does not answer, or of what has happened to the container.
	Warning string
}

// Survey returns a finding for each sandbox. It asks each host once, and all of them at the same time.
func (f *Fleet) Survey(ctx context.Context, sandboxes []records.Sandbox) []Finding {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	indexesByHost := map[string][]int{}
	for i, record := range sandboxes {
		if placement := record.Current; len(placement.Volumes()) > 0 {
			indexesByHost[placement.Host] = append(indexesByHost[placement.Host], i)
		}
	}

	findings := make([]Finding, len(sandboxes))
	var asking sync.WaitGroup
	for host, indexes := range indexesByHost {
		asking.Go(func() {
			placements := make([]records.Placement, len(indexes))
			for n, i := range indexes {
				placements[n] = sandboxes[i].Current
			}
			for n, finding := range f.surveyHost(ctx, host, placements) {
				findings[indexes[n]] = finding
			}
		})
	}
	asking.Wait()
	return findings
}

func (f *Fleet) surveyHost(ctx context.Context, host string, placements []records.Placement) []Finding {
	// A host that cannot be judged is asked like any other.
	if liveness, _ := f.Liveness(ctx, host); liveness.Lost {
		lost := Finding{
			Observation: &records.Observation{},
			Warning:     "host " + host + " is lost; a resume takes the last checkpoint to another",
		}
		return slices.Repeat([]Finding{lost}, len(placements))
	}
	observations, err := f.observeOn(ctx, host, placements)
	if err != nil || len(observations) != len(placements) {
		silent := Finding{Warning: "host " + host + " or its engine does not answer, so this is the state last recorded"}
		return slices.Repeat([]Finding{silent}, len(placements))
	}
	findings := make([]Finding, len(placements))
	for i := range observations {
		findings[i] = Finding{Observation: &observations[i], Warning: observations[i].Warning}
	}
	return findings
}

func (f *Fleet) observeOn(
	ctx context.Context, host string, placements []records.Placement,
) ([]records.Observation, error) {
	if host == f.Host {
		return f.Engine.ObserveAll(ctx, placements)
	}
	return f.observeOnPeer(ctx, host, placements)
}
