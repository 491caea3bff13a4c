// Package property runs property tests on the same inputs every time. It is part of dev.
package property

import (
	"flag"
	"testing"

	"pgregory.net/rapid"
)

// Check is [rapid.Check] with a fixed seed, unless -rapid.seed gives another.
func Check(t *testing.T, holds func(*rapid.T)) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1") // It takes any number.
	}
	_ = flag.Set("rapid.nofailfile", "true") // The seed is enough to repeat a failure.
	rapid.Check(t, holds)
}
