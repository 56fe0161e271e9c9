package ui

import (
	"math"
	"time"
)

// Millis is d as the number that a JSON field ending in _ms holds.
func Millis(d time.Duration) float64 {
	return float64(d.Round(time.Microsecond).Microseconds()) / 1000
}

// Percent is a fraction as the number that a JSON field ending in _pct holds.
func Percent(fraction float64) float64 {
	return math.Round(fraction*1e4) / 100
}

// Latency shows d in milliseconds, to about three digits.
func Latency(d time.Duration) Text {
	switch ms := Millis(d); {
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
