package bots

import (
	"errors"
	"math"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/threshold"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// shortestSighting is how long an avatar must stay in view for its own rate to mean something.
const shortestSighting = 2 * time.Second

// A botTally is what one bot has measured.
type botTally struct {
	elapsed     time.Duration
	inView      time.Duration // summed over the avatars
	moving      time.Duration // the part of that in which samples were due
	samples     uint64
	slowest     float64 // samples a second of the worst-served avatar
	hasSlowest  bool
	sent        uint64        // samples of its own avatar
	asClient    time.Duration // how long the bot was a client, which is when sent counts
	corrections int

	bytesIn, bytesOut uint64
	rtt               time.Duration // the mean of its readings
	lossIn, lossOut   float64
	in, out           packetCount
}

// A packetCount is signed, because a packet that arrives late is taken off the count of the lost.
type packetCount struct{ sent, lost int64 }

func (c *packetCount) add(sent, lost int64) { c.sent, c.lost = c.sent+sent, c.lost+lost }

func (c packetCount) share() float64 { return float64(max(c.lost, 0)) / float64(max(c.sent, 1)) }

// A botMeter counts the samples that a bot gets of other players' avatars, and its traffic.
type botMeter struct {
	world     *world.World
	start     time.Time
	sightings map[*world.Object]sighting
	idle      map[*world.Object]time.Duration // how long each avatar that is not the crowd's has stood still
	past      botTally                        // totals, without the avatars that are still in view

	link       p2pnet.Stats
	sentBefore uint64
	rttSum     time.Duration
	readings   time.Duration
}

type sighting struct {
	since    time.Time
	received uint64 // the avatar's count of samples when it came into view
}

func newBotMeter(w *world.World, isBot func(p2pnet.PeerID) bool) *botMeter {
	m := &botMeter{world: w, start: time.Now(), sightings: map[*world.Object]sighting{}, idle: map[*world.Object]time.Duration{}}
	see := func(o *world.Object) {
		if o.IsAvatar() && !o.Mine() {
			m.sightings[o] = sighting{time.Now(), o.Motion().Received}
			if !isBot(o.Owner()) {
				m.idle[o] = 0
			}
		}
	}
	for _, o := range w.Objects() {
		see(o)
	}
	w.OnSpawn(see)
	w.OnDespawn(func(o *world.Object) {
		if s, ok := m.sightings[o]; ok {
			m.count(&m.past, o, s)
			delete(m.sightings, o)
			delete(m.idle, o)
		}
	})
	lastUpdate := m.start
	w.Session().OnUpdate(func() {
		now := time.Now()
		for o := range m.idle {
			if o.Latest().Rest {
				m.idle[o] += now.Sub(lastUpdate)
			}
		}
		lastUpdate = now
	})
	w.OnCorrect(func(*world.Object, string) { m.past.corrections++ })
	m.readLink()
	m.past.bytesIn, m.past.bytesOut, m.past.sent = 0, 0, 0
	m.past.in, m.past.out = packetCount{}, packetCount{}
	return m
}

// count adds a sighting to t. A person who stands still sends nothing, so that time is left out; a bot never stands still.
func (m *botMeter) count(t *botTally, o *world.Object, s sighting) {
	samples, seen := o.Motion().Received-s.received, time.Since(s.since)
	moving := max(seen-m.idle[o], 0)
	t.samples, t.inView, t.moving = t.samples+samples, t.inView+seen, t.moving+moving
	if rate := float64(samples) / moving.Seconds(); moving >= shortestSighting && (!t.hasSlowest || rate < t.slowest) {
		t.slowest, t.hasSlowest = rate, true
	}
}

func (m *botMeter) readLink() {
	s := m.world.Session()
	if s.IsHost() { // the bot has become the host, so it has no link to a host to measure
		return
	}
	m.past.asClient = time.Since(m.start)
	for _, uplink := range m.world.Stats() {
		m.past.sent += uplink.Sent - min(m.sentBefore, uplink.Sent)
		m.sentBefore = uplink.Sent
	}
	for _, link := range s.Stats() {
		if link.Peer != m.link.Peer || link.BytesIn < m.link.BytesIn { // a new host, whose link counts from zero
			m.link = p2pnet.Stats{}
		}
		m.past.bytesIn += link.BytesIn - m.link.BytesIn
		m.past.bytesOut += link.BytesOut - m.link.BytesOut
		missed := int64(link.PacketsMissed - m.link.PacketsMissed)
		m.past.in.add(int64(link.PacketsIn-m.link.PacketsIn)+missed, missed)
		m.past.out.add(int64(link.PacketsOut-m.link.PacketsOut), int64(link.PacketsLost-m.link.PacketsLost))
		m.link, m.rttSum, m.readings = link, m.rttSum+link.RTT, m.readings+1
		m.past.rtt, m.past.lossIn, m.past.lossOut = m.rttSum/m.readings, link.LossIn, link.LossOut
	}
}

func (m *botMeter) read() botTally {
	m.readLink()
	t := m.past
	t.elapsed = time.Since(m.start)
	for o, s := range m.sightings {
		m.count(&t, o, s)
	}
	return t
}

// botsSummary has means over the bots, unless a name says otherwise. Traffic is the total of all bots.
type botsSummary struct {
	Bots         int      `json:"bots"`
	Joined       int      `json:"joined"`
	Dropped      int      `json:"dropped"`
	Duration     float64  `json:"duration_ms"`
	Visible      float64  `json:"visible"`
	Samples      float64  `json:"samples_per_s"`
	LeastSamples *float64 `json:"min_samples_per_s,omitempty"`
	Sent         float64  `json:"sent_samples_per_s"`
	Corrections  int      `json:"corrections"`
	BytesIn      uint64   `json:"bytes_in"`
	BytesOut     uint64   `json:"bytes_out"`
	RateIn       float64  `json:"bytes_in_per_s"`
	RateOut      float64  `json:"bytes_out_per_s"`
	RTT          float64  `json:"rtt_ms"`
	WorstRTT     float64  `json:"max_rtt_ms"`
	LossIn       float64  `json:"loss_in_pct"`
	LossOut      float64  `json:"loss_out_pct"`
	Loss         float64  `json:"loss_pct"` // of the whole run, in the worse direction
	P99          *float64 `json:"p99_ms,omitempty"`
}

func (s botsSummary) check(limits threshold.Limits) error {
	if s.P99 != nil {
		return limits.Check(s.Loss, *s.P99)
	}
	if limits.P99 != nil {
		return errors.New("no probe came back, so --max-p99 is not met")
	}
	return limits.Check(s.Loss, 0)
}

func (c *crowd) summary() botsSummary {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := botsSummary{Bots: c.Count, Joined: len(c.tallies), Dropped: c.dropped}
	var sum botTally
	var longest time.Duration
	measured := 0.0
	for _, t := range c.tallies {
		if t.elapsed == 0 {
			continue
		}
		measured++
		longest = max(longest, t.elapsed)
		sum.elapsed, sum.inView, sum.asClient = sum.elapsed+t.elapsed, sum.inView+t.inView, sum.asClient+t.asClient
		sum.samples, sum.moving, sum.sent = sum.samples+t.samples, sum.moving+t.moving, sum.sent+t.sent
		sum.rtt, sum.lossIn, sum.lossOut = sum.rtt+t.rtt, sum.lossIn+t.lossIn, sum.lossOut+t.lossOut
		s.BytesIn, s.BytesOut, s.Corrections = s.BytesIn+t.bytesIn, s.BytesOut+t.bytesOut, s.Corrections+t.corrections
		sum.in.add(t.in.sent, t.in.lost)
		sum.out.add(t.out.sent, t.out.lost)
		s.WorstRTT = max(s.WorstRTT, events.Millis(t.rtt))
		if slowest := ratio(t.slowest, 1); t.hasSlowest && (s.LeastSamples == nil || slowest < *s.LeastSamples) {
			s.LeastSamples = &slowest
		}
	}
	if measured == 0 {
		return s
	}
	s.Duration, s.RTT = events.Millis(longest), events.Millis(sum.rtt/time.Duration(measured))
	s.Visible, s.Samples = ratio(sum.inView.Seconds(), sum.elapsed.Seconds()), ratio(float64(sum.samples), sum.moving.Seconds())
	s.Sent = ratio(float64(sum.sent), sum.asClient.Seconds())
	s.RateIn, s.RateOut = ratio(float64(s.BytesIn), longest.Seconds()), ratio(float64(s.BytesOut), longest.Seconds())
	s.LossIn, s.LossOut = events.Percent(sum.lossIn/measured), events.Percent(sum.lossOut/measured)
	s.Loss = events.Percent(max(sum.in.share(), sum.out.share()))
	return s
}

// ratio has two decimals, and is 0 where there is nothing to divide by.
func ratio(amount, per float64) float64 {
	if per == 0 {
		return 0
	}
	return math.Round(amount/per*100) / 100
}

func (s botsSummary) table() ui.Text {
	table := ui.NewTable("", "")
	row := func(label, format string, args ...any) { table.Row(ui.Bold(label), ui.Sprintf(format, args...)) }
	var dropped, slowest ui.Text
	if s.Dropped > 0 {
		dropped = ", " + ui.Bad(ui.Sprintf("%d dropped", s.Dropped))
	}
	if s.LeastSamples != nil {
		slowest = ui.Sprintf("; %.1f at worst", *s.LeastSamples)
	}
	row("Bots", "%d of %d joined%s; measured for %.1f s", s.Joined, s.Bots, dropped, s.Duration/1000)
	if s.Duration == 0 {
		return table.Text()
	}
	row("In view", "%.1f other avatars each", s.Visible)
	if s.Visible > 0 {
		row("Samples", "%.1f a second of each avatar in view%s", s.Samples, slowest)
	}
	each := float64(s.Joined)
	row("Received", "%s/s each, %s/s in all, %.1f%% lost", ui.Size(s.RateIn/each), ui.Size(s.RateIn), s.LossIn)
	row("Sent", "%s/s each, %s/s in all, %.1f%% lost", ui.Size(s.RateOut/each), ui.Size(s.RateOut), s.LossOut)
	row("RTT", "%.1f ms; %.1f ms at worst", s.RTT, s.WorstRTT)
	if s.P99 != nil {
		row("Probes", "99%% back within %.1f ms", *s.P99)
	}
	if s.Loss > 0 {
		row("Loss", "%.1f%% over the whole run, in the worse direction", s.Loss)
	}
	if s.Corrections > 0 {
		row("Refused", "%s snapped back by the host", ui.Count(s.Corrections, "move"))
	}
	return table.Text()
}
