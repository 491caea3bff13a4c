package sandbox

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
)

// Duration is written as "90s", "15m", "4h", "7d" or "never". Zero means the field's default.
type Duration time.Duration

// Never turns off the limit or idle stage that it is given for.
const Never Duration = -1

const day = 24 * time.Hour

func (d Duration) String() string {
	if d == Never {
		return "never"
	}
	s := time.Duration(d).String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	s := string(text)
	if strings.EqualFold(s, "never") {
		*d = Never
		return nil
	}
	parsed, err := parseDuration(s)
	if err != nil || parsed <= 0 {
		return fmt.Errorf("%q is not a duration: write one such as 90s, 15m, 4h or 7d, or never", s)
	}
	*d = Duration(parsed)
	return nil
}

// parseDuration is [time.ParseDuration], and also reads a whole number of days.
func parseDuration(s string) (time.Duration, error) {
	count, inDays := strings.CutSuffix(s, "d")
	if !inDays {
		return time.ParseDuration(s)
	}
	days, err := strconv.ParseUint(count, 10, 16) // So few days cannot overflow a Duration.
	return time.Duration(days) * day, err
}

// Size is a number of bytes, written as "512MiB" or "4g". As in Docker, every unit is binary.
type Size int64

func (s Size) String() string { return units.BytesSize(float64(s)) }

// MarshalText implements [encoding.TextMarshaler].
func (s Size) MarshalText() ([]byte, error) {
	// String rounds, so it is used only where it reads back as the same size.
	rounded := s.String()
	readBack, err := units.RAMInBytes(rounded)
	if err == nil && Size(readBack) == s {
		return []byte(rounded), nil
	}
	return strconv.AppendInt(nil, int64(s), 10), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Size) UnmarshalText(text []byte) error {
	n, err := units.RAMInBytes(string(text))
	if err != nil || n <= 0 {
		return fmt.Errorf("%q is not a size: write one such as 512MiB or 4GiB", text)
	}
	*s = Size(n)
	return nil
}
