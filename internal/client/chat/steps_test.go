package chat

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/starter"
)

func TestOnlyAStepThatIsSlowOrFailsIsShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shown []string
		steps := newSlowSteps(func(_ display.Style, line string) { shown = append(shown, line) })
		observer := steps.observer()
		run := func(end starter.Step, takes time.Duration, output string) {
			observer.Step(starter.Step{Label: end.Label})
			fmt.Fprint(observer.Setup, output)
			time.Sleep(takes)
			end.Ended = true
			observer.Step(end)
		}
		run(starter.Step{Label: api.StepStarting}, slowStep/2, "")
		run(starter.Step{Label: api.StepRunningSetup}, slowStep/2, "quick\n")
		run(starter.Step{Label: api.StepRunningInstall}, 2*slowStep, "slow\n")
		run(starter.Step{Label: api.StepWaitingForAgent}, 2*slowStep, "")
		run(starter.Step{Label: api.StepCheckpointing}, 2*slowStep, "")
		run(starter.Step{Label: api.StepRunningSetup, Failed: true}, 0, "broken")
		observer.Step(starter.Step{Label: api.StepCloning})
		steps.stop()
		time.Sleep(2 * slowStep)
		require.Equal(t,
			[]string{api.StepRunningInstall, "  │ slow", api.StepCheckpointing, api.StepRunningSetup, "  │ broken"}, shown)
	})
}
