package ui

import (
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/events"
)

// Latency shows d in milliseconds, to about three digits.
func Latency(d time.Duration) Text {
	switch ms := events.Millis(d); {
	case ms == 0 || ms >= 100:
		return Sprintf("%.0f ms", ms)
	case ms >= 10:
		return Sprintf("%.1f ms", ms)
	default:
		return Sprintf("%.2f ms", ms)
	}
}

// Size shows a number of bytes.
func Size[N int | int64 | uint64 | float64](bytes N) Text {
	size := float64(bytes)
	if size < 1024 {
		return Sprintf("%.0f B", size)
	}
	for _, unit := range []string{"KiB", "MiB"} {
		size /= 1024
		if size < 1024 {
			return Sprintf("%.1f %s", size, unit)
		}
	}
	return Sprintf("%.1f GiB", size/1024)
}

// Count shows n with a noun that takes an s in the plural.
func Count[N int | int64 | uint64](n N, noun string) Text {
	if n == 1 {
		return Sprintf("1 %s", noun)
	}
	return Sprintf("%d %ss", n, noun)
}
