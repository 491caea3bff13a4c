package store

import (
	"slices"
	"time"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

const (
	day = 24 * time.Hour
	// periodicRetention is the age by which every periodic checkpoint has been thinned away.
	periodicRetention = 7 * day
	// uploadRetention outlasts any queue that a request may wait in.
	uploadRetention = 7 * day
	// receiptRetention matches how long Temporal keeps a closed workflow.
	receiptRetention = 30 * day
)

// olderThan returns a test for the objects that were written more than age ago.
func olderThan(age time.Duration, now time.Time) func(object) bool {
	return func(o object) bool { return now.Sub(o.modified) > age }
}

// Thin takes a sandbox's checkpoints, oldest first, and returns those that are worth keeping:
//
//   - The newest is always kept.
//   - With keep above 0, only the newest keep of each cause are.
//   - Of those taken periodically or before a turn, all of the last hour are kept, then one an hour
//     for a day, then one a day for a week.
func Thin(all []records.Checkpoint, keep int, now time.Time) []records.Checkpoint {
	var kept []records.Checkpoint
	countByCause := map[sandbox.Cause]int{}
	slotTaken := map[time.Time]bool{}
	for i, c := range slices.Backward(all) {
		countByCause[c.Cause]++
		wanted := keep == 0 || countByCause[c.Cause] <= keep

		age := now.Sub(c.CreatedAt)
		if wanted && thinsWithAge(c.Cause) && age > time.Hour {
			slot := timeSlot(c.CreatedAt, age)
			wanted = age <= periodicRetention && !slotTaken[slot]
			slotTaken[slot] = true
		}

		isNewest := i == len(all)-1
		if wanted || isNewest {
			kept = append(kept, c)
		}
	}
	slices.Reverse(kept)
	return kept
}

func thinsWithAge(cause sandbox.Cause) bool {
	return cause == sandbox.CausePeriodic || cause == sandbox.CauseBeforeTurn
}

// timeSlot returns the start of the hour in which a checkpoint was taken, or of the day once it is a day old.
func timeSlot(createdAt time.Time, age time.Duration) time.Time {
	if age > day {
		return createdAt.UTC().Truncate(day)
	}
	return createdAt.UTC().Truncate(time.Hour)
}
