package worker_test

import (
	"testing"

	"github.com/respawn/respawn/internal/dev/testenv"
)

func TestMain(m *testing.M) { testenv.WithDev(func(string) { m.Run() }, "--no-worker") }
