package events

import (
	"time"

	"github.com/p2pnet/p2pnet/internal/lag"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// Stats describes one link.
type Stats struct {
	Peer        p2pnet.PeerID `json:"peer"`
	Name        string        `json:"name"`
	Via         p2pnet.Via    `json:"via"`
	Away        bool          `json:"away"`
	RTT         float64       `json:"rtt_ms"`
	Jitter      float64       `json:"jitter_ms"`
	LossIn      float64       `json:"loss_in_pct"`
	LossOut     float64       `json:"loss_out_pct"`
	QueuedBytes int           `json:"queued_bytes"`
	Resends     uint64        `json:"resends"`
	Repeats     uint64        `json:"repeats"`
	Stall       float64       `json:"stall_ms"`
	BytesIn     uint64        `json:"bytes_in"`
	BytesOut    uint64        `json:"bytes_out"`

	Time       time.Time   `json:"time"`
	MinRTT     float64     `json:"min_rtt_ms"`
	MaxRTT     float64     `json:"max_rtt_ms"`
	Dropped    uint64      `json:"dropped"`
	Causes     []lag.Cause `json:"causes"`
	HostCauses []lag.Cause `json:"host_causes,omitempty"`
}

// StatsReport follows a round of Stats and Scheduler events, and holds them all.
type StatsReport struct {
	lag.Sample
	Verdict lag.Verdict
	Motion  []Scheduler
	Asked   bool // by a command, and not by the clock
}

// Describe returns the event for one of its links.
func (r StatsReport) Describe(s p2pnet.Stats, now time.Time) Stats {
	player := s.Peer
	if r.Self != r.Host {
		player = r.Self
	}
	e := Stats{
		Peer: s.Peer, Name: s.Name, Via: s.Via, Away: s.Away, RTT: Millis(s.RTT), Jitter: Millis(s.Jitter),
		LossIn: Percent(s.LossIn), LossOut: Percent(s.LossOut), QueuedBytes: s.QueuedBytes,
		Resends: s.Resends, Repeats: s.Repeats, Stall: Millis(s.Stall), BytesIn: s.BytesIn, BytesOut: s.BytesOut,
		Time: now, Dropped: s.DroppedIn + s.DroppedOut, Causes: r.Verdict.Causes(player),
	}
	least, worst := lag.Extremes(s)
	e.MinRTT, e.MaxRTT = Millis(least), Millis(worst)
	for _, f := range r.Verdict.On(r.Host) {
		e.HostCauses = append(e.HostCauses, f.Cause)
	}
	return e
}

// Incident is a stretch of time for which one peer had one cause of lag.
type Incident struct {
	Start    float64       `json:"time_ms"`
	Duration float64       `json:"duration_ms"`
	Peer     p2pnet.PeerID `json:"peer"`
	Name     string        `json:"name"`
	Cause    lag.Cause     `json:"cause"`
	Detail   string        `json:"detail"`
}

// DescribeIncident takes the name of the peer who is blamed.
func DescribeIncident(i lag.Incident, name string) Incident {
	return Incident{Millis(i.Start), Millis(i.Duration), i.Peer, name, i.Cause, i.Detail}
}

// Traffic is what one link carried of one thing, in one direction.
type Traffic struct {
	Kind      string        `json:"kind"`
	Name      string        `json:"name"`
	Peer      p2pnet.PeerID `json:"peer"`
	Direction string        `json:"direction"`
	Count     uint64        `json:"count"`
	Bytes     uint64        `json:"bytes"`
}
