package starter_test

import (
	"log/slog"
	"testing"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/home"
	"github.com/respawn/respawn/internal/server/dispatch"
)

// ownTemporal stands for the Temporal of the team that uses respawn.
var ownTemporal client.Client

func TestMain(m *testing.M) {
	testenv.WithDev(func(address string) {
		token, err := home.Default().Read(home.TokenFile)
		check(err)
		silent := log.NewStructuredLogger(slog.New(slog.DiscardHandler))
		dialled, err := dispatch.Dial(client.Options{HostPort: address, Logger: silent}, token)
		check(err)
		ownTemporal = dialled.Temporal
		m.Run()
	})
}
