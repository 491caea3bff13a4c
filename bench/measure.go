package main

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// trial is something to time. Only run is timed; before may be nil.
type trial struct{ before, run func(round int) }

type times []time.Duration

func (t times) quantile(q float64) time.Duration {
	return slices.Sorted(slices.Values(t))[int(math.Ceil(q*float64(len(t))))-1]
}

func (t times) median() time.Duration { return t.quantile(0.5) }

func (t times) String() string {
	return fmt.Sprintf("%d (%d)", t.median().Milliseconds(), t.quantile(0.95).Milliseconds())
}

func (t times) over(other times) float64 { return float64(t.median()) / float64(other.median()) }

// settle lets work that follows an answer, such as a purge, end before the next trial is timed.
const settle = 250 * time.Millisecond

// interleave times each trial in turn, round after round. The first round warms up and is not counted.
func interleave(rounds int, trials ...trial) []times {
	all := make([]times, len(trials))
	for round := range rounds + 1 {
		for i, t := range trials {
			if t.before != nil {
				t.before(round)
			}
			time.Sleep(settle)
			began := time.Now()
			if t.run(round); round > 0 {
				all[i] = append(all[i], time.Since(began))
			}
		}
	}
	return all
}

func header(first, second string) {
	fmt.Printf("| Work | %s, ms (p95) | %s, ms (p95) | Ratio | Target |\n|---|---|---|---|---|\n", first, second)
}

func row(work string, ours, beside times, target float64) {
	verdict := map[bool]string{true: "met", false: "missed"}[ours.over(beside) <= target]
	fmt.Printf("| %s | %s | %s | %.2f | %.3g: %s |\n", work, ours, beside, ours.over(beside), target, verdict)
}
