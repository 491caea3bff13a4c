package checkpoint

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// ClockTick is the most by which a ctime lags the clock.
const ClockTick = 10 * time.Millisecond

// instant is the moment at which a plan began. What is read later is still the tree as it was then,
// so long as no ctime that is met on the way is newer.
type instant struct {
	at     time.Time
	missed atomic.Bool
}

func (i *instant) check(ctime int64) {
	if !olderBy(ClockTick, ctime, i.at) {
		i.missed.Store(true)
	}
}

// recheck looks at an open file or folder that has just been read.
func (i *instant) recheck(fd int) {
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil {
		i.missed.Store(true)
		return
	}
	i.check(stat.Ctim.Nano())
}

// olderBy reports whether a ctime is more than margin before a time. It allows two seconds on a
// file system that keeps whole ones.
func olderBy(margin time.Duration, ctime int64, than time.Time) bool {
	if ctime%int64(time.Second) == 0 {
		margin = 2 * time.Second
	}
	return than.Sub(time.Unix(0, ctime)) > margin
}

// Disturbed reports whether the tree changed between [Tree.Plan] and the end of [Plan.Write], so
// that the layer may hold parts of different moments.
func (p *Plan) Disturbed() bool { return p.instant.missed.Load() }

// StoredMapped reports whether the layer has a file that is mapped for writing. Such a file may
// have changed meanwhile with no sign of it.
func (p *Plan) StoredMapped() bool { return p.storedMapped }
