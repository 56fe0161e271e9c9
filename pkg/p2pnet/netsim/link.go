// Package netsim simulates bad networks, for testing games and p2pnet itself.
//
// A [Link] describes delay, loss and the like, and a [Schedule] gives each direction
// a link of its own and changes them over time. A link can be applied in four ways:
//
//   - [Network] is an in-memory network whose endpoints are net.PacketConns. It
//     runs on virtual time under testing/synctest.
//   - [Wrap] impairs a real socket.
//   - [Proxy] impairs the UDP traffic of another program.
//   - [Model] has no clock or socket, for simulations that run on one goroutine.
package netsim

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Link describes one direction of a path. The zero Link is perfect.
// Probabilities are fractions from 0 to 1.
type Link struct {
	// Delay is the one-way latency.
	Delay time.Duration
	// Jitter varies the delay uniformly by up to this much either way. It never reorders.
	Jitter time.Duration
	// Loss is the long-run share of datagrams lost. 1 is a black-out.
	Loss float64
	// Burst, if over 1, groups the losses into runs of this mean length.
	Burst float64
	// Outage, if set, groups the losses into periods of this mean length instead,
	// so that sending more datagrams does not end one sooner.
	Outage time.Duration
	// Dup is the share of datagrams that arrive twice.
	Dup float64
	// Reorder is the share of datagrams held back so that later ones pass them:
	// by half of Delay, and at least 20 ms.
	Reorder float64
	// Rate is the bottleneck in bits a second, IP and UDP headers included. 0 is unlimited.
	Rate float64
	// Queue is how long a datagram may wait at the bottleneck. 0 means 100 ms.
	Queue time.Duration
	// MTU is the largest UDP payload that passes. 0 is unlimited.
	MTU int
	// Seed selects the random choices: the same seed gives the same pattern.
	Seed uint64
}

const ms = time.Millisecond

var presets = []struct {
	name string
	link Link
}{
	{"wifi", Link{Delay: 25 * ms, Jitter: 5 * ms, Loss: 0.02}},
	{"mobile", Link{Delay: 40 * ms, Jitter: 15 * ms, Loss: 0.03, Burst: 3, Rate: 10e6, Queue: 200 * ms}},
	{"bad", Link{Delay: 50 * ms, Jitter: 10 * ms, Loss: 0.10}},
	{"awful", Link{Delay: 150 * ms, Jitter: 50 * ms, Loss: 0.20, Burst: 3, Dup: 0.02, Reorder: 0.05, Rate: 1e6, Queue: 300 * ms}},
}

// Presets returns the names that [ParseLink] knows, from the best link to the worst.
func Presets() []string {
	names := make([]string, len(presets))
	for i, p := range presets {
		names[i] = p.name
	}
	return names
}

// setting ties a key of the text form to its field.
type setting struct {
	key    string
	parse  func(string) error
	format func() string // empty for the zero value
}

func field[T comparable](key string, at *T, parse func(string) (T, error), format func(T) string) setting {
	return setting{
		key:   key,
		parse: func(text string) (err error) { *at, err = parse(text); return err },
		format: func() string {
			var zero T
			if *at == zero {
				return ""
			}
			return format(*at)
		},
	}
}

func (l *Link) settings() []setting {
	return []setting{
		field("delay", &l.Delay, parseDuration, time.Duration.String),
		field("jitter", &l.Jitter, parseDuration, time.Duration.String),
		field("loss", &l.Loss, parseShare, formatShare),
		field("burst", &l.Burst, parseBurst, formatNumber),
		field("outage", &l.Outage, parseDuration, time.Duration.String),
		field("dup", &l.Dup, parseShare, formatShare),
		field("reorder", &l.Reorder, parseShare, formatShare),
		field("rate", &l.Rate, parseRate, formatRate),
		field("queue", &l.Queue, parseDuration, time.Duration.String),
		field("mtu", &l.MTU, parseMTU, strconv.Itoa),
		field("seed", &l.Seed, parseSeed, func(n uint64) string { return strconv.FormatUint(n, 10) }),
	}
}

// ParseLink reads a preset, comma-separated settings, or both:
//
//	wifi
//	bad,loss=30%
//	delay=25ms,jitter=5ms,loss=2%,burst=4,dup=1%,reorder=1%,rate=1mbit,mtu=1200,seed=1
//
// The keys are the names of Link's fields, and settings override the preset
// wherever it stands. Letter case does not matter. The empty string is a perfect link.
func ParseLink(spec string) (Link, error) {
	var link Link
	var preset string
	var settings []string
	for item := range strings.SplitSeq(strings.ToLower(spec), ",") {
		item = strings.TrimSpace(item)
		switch {
		case item == "":
		case strings.Contains(item, "="):
			settings = append(settings, item)
		case preset != "":
			return Link{}, fmt.Errorf("%q follows the preset %q: give one preset, and settings as KEY=VALUE", item, preset)
		default:
			preset = item
			if err := link.usePreset(preset); err != nil {
				return Link{}, err
			}
		}
	}
	for _, item := range settings {
		key, value, _ := strings.Cut(item, "=")
		if err := link.set(strings.TrimSpace(key), strings.TrimSpace(value)); err != nil {
			return Link{}, err
		}
	}
	return link, nil
}

func (l *Link) usePreset(name string) error {
	for _, p := range presets {
		if p.name == name {
			*l = p.link
			return nil
		}
	}
	return fmt.Errorf("unknown link preset %q: use %s, or settings such as delay=25ms,loss=2%%", name, strings.Join(Presets(), ", "))
}

func (l *Link) set(key, value string) error {
	var keys []string
	for _, s := range l.settings() {
		if s.key != key {
			keys = append(keys, s.key)
			continue
		}
		if err := s.parse(value); err != nil {
			return fmt.Errorf("bad link setting %s=%q: %w", key, value, err)
		}
		return nil
	}
	return fmt.Errorf("unknown link setting %q: use %s", key, strings.Join(keys, ", "))
}

// String returns the settings in the form that [ParseLink] reads.
func (l Link) String() string {
	var items []string
	for _, s := range l.settings() {
		if text := s.format(); text != "" {
			items = append(items, s.key+"="+text)
		}
	}
	if items == nil {
		return "delay=0s"
	}
	return strings.Join(items, ",")
}

func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 || d > time.Hour {
		return 0, errors.New("want a time from 0 to 1h with its unit, such as 25ms")
	}
	return d, nil
}

// parseNumber reads a number between low and high, which rules out NaN.
func parseNumber(text string, low, high float64) (float64, bool) {
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return n, err == nil && n >= low && n <= high
}

func formatNumber(n float64) string { return strconv.FormatFloat(n, 'g', 12, 64) }

func parseShare(text string) (float64, error) {
	whole := 1.0
	text, percent := strings.CutSuffix(text, "%")
	if percent {
		whole = 100
	}
	n, ok := parseNumber(text, 0, whole)
	if !ok {
		return 0, errors.New("want a share from 0% to 100%, such as 2% or 0.02")
	}
	return n / whole, nil
}

func formatShare(share float64) string { return formatNumber(share*100) + "%" }

func parseBurst(text string) (float64, error) {
	n, ok := parseNumber(text, 0, 1e6)
	if !ok {
		return 0, errors.New("want the mean number of datagrams lost in a row, such as 4")
	}
	return n, nil
}

var rateUnits = []struct {
	prefix string
	bits   float64
}{{"g", 1e9}, {"m", 1e6}, {"k", 1e3}, {"", 1}}

func parseRate(text string) (float64, error) {
	if text == "0" {
		return 0, nil
	}
	for _, unit := range rateUnits {
		for _, suffix := range []string{"bit", "bit/s", "bps"} {
			number, found := strings.CutSuffix(text, unit.prefix+suffix)
			if n, ok := parseNumber(number, 1/unit.bits, 1e12/unit.bits); found && ok {
				return math.Round(n * unit.bits), nil
			}
		}
	}
	return 0, errors.New("want bits a second with a unit, such as 500kbit or 1mbit")
}

func formatRate(rate float64) string {
	for _, unit := range rateUnits {
		if rate >= unit.bits {
			return formatNumber(rate/unit.bits) + unit.prefix + "bit"
		}
	}
	return formatNumber(rate) + "bit"
}

func parseMTU(text string) (int, error) {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0, errors.New("want a size in bytes up to 65535, such as 1200")
	}
	return int(n), nil
}

func parseSeed(text string) (uint64, error) {
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, errors.New("want a whole number, such as 1")
	}
	return n, nil
}
