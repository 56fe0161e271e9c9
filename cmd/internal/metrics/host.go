package metrics

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/p2pnet/p2pnet/internal/bridge"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// stallLimit is how long a request waits for the game loop, before it calls the host stuck.
const stallLimit = 2 * time.Second

// leaveReasons are the values of the label "reason", besides "other".
var leaveReasons = []p2pnet.Reason{
	p2pnet.ReasonLeft, p2pnet.ReasonTimeout, p2pnet.ReasonKicked, p2pnet.ReasonReplaced, p2pnet.ReasonTooSlow, p2pnet.ReasonProtocol,
}

// A Host collects a session's metrics. It reads the session in the game loop, when a request asks for that.
type Host struct {
	world    *world.World
	session  *p2pnet.Session
	requests chan func()

	// These belong to the game loop.
	joins, messages uint64
	traffic         traffic

	leaves *prometheus.CounterVec
	rtt    prometheus.Histogram

	mu                  sync.Mutex
	saves, saveFailures uint64
	savedAt             int64 // in Unix seconds
}

// NewHost must be called from the game's goroutine.
func NewHost(w *world.World) *Host {
	s := w.Session()
	h := &Host{
		world: w, session: s, requests: make(chan func()),
		leaves: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "p2pnet_leaves_total", Help: "Players who have gone."}, []string{"reason"}),
		rtt: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "p2pnet_rtt_seconds", Help: "Round trip of each link, sampled once a second.", Buckets: prometheus.ExponentialBuckets(0.005, 2, 9),
		}),
	}
	for _, reason := range leaveReasons {
		h.leaves.WithLabelValues(string(reason))
	}
	s.OnJoin(func(p p2pnet.Peer) {
		if p.ID != s.ID() {
			h.joins++
		}
	})
	s.OnLeave(func(_ p2pnet.Peer, why p2pnet.DisconnectError) {
		if !slices.Contains(leaveReasons, why.Reason) {
			why.Reason = "other"
		}
		h.leaves.WithLabelValues(string(why.Reason)).Inc()
	})
	s.OnMessage(func(p2pnet.Message) { h.messages++ })
	bridge.Every(s, time.Second, h.sampleLinks)
	s.OnUpdate(func() {
		select {
		case request := <-h.requests:
			request()
		default:
		}
	})
	return h
}

func (h *Host) sampleLinks() {
	links := h.session.Stats()
	h.traffic.add(links)
	for _, link := range links {
		h.rtt.Observe(link.RTT.Seconds())
	}
}

// inLoop runs f in the game loop, and reports false if that stands still.
func (h *Host) inLoop(f func()) bool {
	done := make(chan struct{})
	select {
	case h.requests <- func() { defer close(done); f() }:
		<-done
		return true
	case <-time.After(stallLimit):
		return false
	}
}

// CountSave takes the outcome of a save, from any goroutine.
func (h *Host) CountSave(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err != nil {
		h.saveFailures++
	} else {
		h.saves, h.savedAt = h.saves+1, time.Now().Unix()
	}
}

// Health returns why the host is not doing its job.
func (h *Host) Health() error {
	switch {
	case h.session.Err() != nil || !h.session.IsHost():
		return errors.New("this peer no longer hosts the session")
	case !h.inLoop(func() {}):
		return errors.New("the game loop stands still")
	}
	return nil
}

// Describe describes nothing, since the metrics that need the game loop are left out while it stands still.
func (h *Host) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (h *Host) Collect(metrics chan<- prometheus.Metric) {
	var readings []reading
	responsive := reading{"responsive", "1 if the game loop answers, and 0 if it stands still.", 0}
	if h.inLoop(func() { readings = h.readSession() }) {
		responsive.value = 1
	}
	for _, r := range append(append(readings, responsive), h.readSaves()...) {
		metrics <- r.metric("p2pnet_")
	}
	h.leaves.Collect(metrics)
	h.rtt.Collect(metrics)
}

func (h *Host) readSession() []reading {
	s, links := h.session, h.session.Stats()
	h.traffic.add(links)
	var players, away, queued float64
	for _, p := range s.Peers() {
		if !p.Dedicated {
			players++
		}
		if p.Away {
			away++
		}
	}
	for _, link := range links {
		queued += float64(link.QueuedBytes)
	}
	return append(h.traffic.readings(),
		reading{"players", "Players in the session, without a dedicated host.", players},
		reading{"players_away", "Players who have gone silent.", away},
		reading{"players_limit", "The most players that the session admits.", float64(s.Limits().Players)},
		reading{"objects", "Objects in the world.", float64(len(h.world.Objects()))},
		reading{"bans", "Entries in the ban list.", float64(len(s.Bans()))},
		reading{"queued_bytes", "Reliable data that peers have yet to acknowledge.", queued},
		reading{"joins_total", "Players who have joined.", float64(h.joins)},
		reading{"messages_total", "Events and calls that the host's game has been given.", float64(h.messages)},
	)
}

func (h *Host) readSaves() []reading {
	h.mu.Lock()
	defer h.mu.Unlock()
	return []reading{
		{"saves_total", "Saves written to the file of --save.", float64(h.saves)},
		{"save_failures_total", "Saves that could not be written.", float64(h.saveFailures)},
		{"last_save_timestamp_seconds", "When this process last saved, or 0.", float64(h.savedAt)},
	}
}
