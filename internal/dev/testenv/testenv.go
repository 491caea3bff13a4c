// Package testenv gives tests the real parts that they run on: a Docker engine, images made of this
// machine's programs, and object stores. A test that lacks a part is skipped by name, unless
// RESPAWN_TEST_NO_SKIP is set. It is part of dev, and only tests and the benchmark use it.
package testenv

import (
	"fmt"
	"os"
	"testing"
	"time"
)

// Lack skips a test for want of something, or fails it where skipping is forbidden.
func Lack(tb testing.TB, what string) {
	tb.Helper()
	if os.Getenv("RESPAWN_TEST_NO_SKIP") != "" {
		tb.Fatalf("this test needs %s", what)
	}
	logSkip(tb, what)
	tb.Skipf("needs %s", what)
}

// skipIfQuick keeps what needs an engine or an object store out of make test-quick.
func skipIfQuick(tb testing.TB) {
	tb.Helper()
	if testing.Short() {
		tb.Skip("not among the quick tests")
	}
}

// logSkip adds a line to the file that RESPAWN_TEST_SKIPS names, if it names one.
func logSkip(tb testing.TB, what string) {
	log, err := os.OpenFile(os.Getenv("RESPAWN_TEST_SKIPS"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return
	}
	defer log.Close()
	_, _ = fmt.Fprintf(log, "skipped %s: it needs %s\n", tb.Name(), what)
}

// Eventually waits for a condition. Its limit only keeps a broken test from hanging.
func Eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	deadline := time.Now().Add(5 * time.Minute)
	pause := 10 * time.Millisecond
	for !holds() {
		if time.Now().After(deadline) {
			tb.Fatalf("waited in vain until %s", what)
		}
		time.Sleep(pause)
		pause = min(2*pause, 300*time.Millisecond)
	}
}
