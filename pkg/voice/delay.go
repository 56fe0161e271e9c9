package voice

import "slices"

const (
	transitMemory = 2500 * millisecond
	delayMargin   = 10 * millisecond
	maxJitter     = 400 * millisecond // a packet that is later than this is concealed, not waited for
)

// transits remembers how late recent packets were, and from that chooses when to play.
//
// A transit is the playback clock at a packet's arrival minus the sender's clock at its capture.
// The two clocks share no origin and drift apart, so only recent transits can be compared.
type transits struct {
	recent [transitMemory / FrameSamples]struct{ at, transit int64 }
	count  int
	next   int

	fastest int64
	wanted  int64 // the lag of playback behind the sender's clock at which nearly every packet is in time
}

func (t *transits) add(now, transit int64) {
	t.recent[t.next].at, t.recent[t.next].transit = now, transit
	t.next = (t.next + 1) % len(t.recent)
	t.count = min(t.count+1, len(t.recent))

	var space [len(t.recent)]int64
	sorted := space[:0]
	for _, r := range t.recent[:t.count] {
		if now-r.at <= transitMemory {
			sorted = append(sorted, r.transit)
		}
	}
	slices.Sort(sorted)
	// The slowest one in fifty is cheaper to conceal than to wait for.
	slow := sorted[len(sorted)-1-len(sorted)/50]
	t.fastest = sorted[0]
	t.wanted = min(slow+delayMargin, t.fastest+maxJitter)
}
