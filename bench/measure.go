package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/respawn/respawn/starter"
)

// trial is something to time.
type trial struct {
	// before, which may be nil, prepares a round. Only run is timed.
	before, run func(round int)
	// times is filled by [interleave].
	times times
}

// times has how long each round took.
type times []time.Duration

func (t times) quantile(q float64) time.Duration {
	sorted := slices.Sorted(slices.Values(t))
	rank := int(math.Ceil(q * float64(len(t))))
	return sorted[rank-1]
}

func (t times) median() time.Duration { return t.quantile(0.5) }

// String gives the median and, in brackets, the 95th percentile, in milliseconds.
func (t times) String() string {
	return fmt.Sprintf("%d (%d)", t.median().Milliseconds(), t.quantile(0.95).Milliseconds())
}

// precisely is [times.String] for what takes about a millisecond.
func (t times) precisely() string {
	return fmt.Sprintf("%.2f (%.2f)", milliseconds(t.median()), milliseconds(t.quantile(0.95)))
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// settleTime lets work that follows an answer, such as a purge, end before the next trial is timed.
const settleTime = 250 * time.Millisecond

// interleave times each trial in turn, round after round. It first runs a round 0, which warms up and is not counted.
func interleave(rounds int, trials ...*trial) {
	for round := range rounds + 1 {
		for _, t := range trials {
			if t.before != nil {
				t.before(round)
			}
			time.Sleep(settleTime)
			took := timeOnce(func() { t.run(round) })
			if round > 0 {
				t.times = append(t.times, took)
			}
		}
	}
}

func timeOnce(run func()) time.Duration {
	start := time.Now()
	run()
	return time.Since(start)
}

// timeResume resumes a sandbox. It returns how long that took, and how long each step took as the client saw it.
func (r *rig) timeResume(name string) (total time.Duration, steps map[string]time.Duration) {
	steps = map[string]time.Duration{}
	start := time.Now()
	stepStart := start
	observer := starter.Observer{Step: func(step starter.Step) {
		if step.Ended {
			steps[step.Label] = time.Since(stepStart)
		} else if step.Detail == "" {
			stepStart = time.Now()
		}
	}}
	must(r.client.Resume(context.Background(), name, starter.Observe(observer)))
	return time.Since(start), steps
}

func printHeader(first, second string) {
	fmt.Printf("| Work | %s, ms (p95) | %s, ms (p95) | Ratio | Target |\n|---|---|---|---|---|\n", first, second)
}

// printRow compares two medians. The target is met if their ratio is no higher.
func printRow(work string, measured, baseline times, target float64) {
	ratio := float64(measured.median()) / float64(baseline.median())
	fmt.Printf("| %s | %s | %s | %.2f | %.3g: %s |\n", work, measured, baseline, ratio, target, verdict(ratio <= target))
}

func verdict(isMet bool) string {
	if isMet {
		return "met"
	}
	return "missed"
}
