package inspect

import (
	"cmp"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/traffic"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

type captureEvent struct {
	Duration float64       `json:"duration_ms"`
	Complete bool          `json:"complete"`
	Peers    []peerFields  `json:"peers"`
	Began    time.Time     `json:"time"`
	Game     string        `json:"game"`
	Self     p2pnet.PeerID `json:"recorded_by"`
	Voice    bool          `json:"voice"`
	BytesIn  uint64        `json:"bytes_in"`
	BytesOut uint64        `json:"bytes_out"`
	Dropped  int           `json:"dropped"`
}

type peerFields struct {
	Peer   p2pnet.PeerID `json:"peer"`
	Name   string        `json:"name"`
	Host   bool          `json:"host"`
	Joined float64       `json:"joined_ms"`
	Left   *float64      `json:"left_ms,omitempty"`
	Reason p2pnet.Reason `json:"reason,omitempty"`
	*linkFields
}

type linkFields struct {
	RTT     float64 `json:"rtt_ms"`
	MaxRTT  float64 `json:"max_rtt_ms"`
	LossIn  float64 `json:"loss_in_pct"`
	LossOut float64 `json:"loss_out_pct"`
	Resends uint64  `json:"resends"`
	Repeats uint64  `json:"repeats"`
}

type objectEvent struct {
	ID   world.ObjectID `json:"id"`
	Kind string         `json:"kind"`
	traffic.Amount
}

func (s *summary) printJSON(out *ui.Output) {
	peers := []peerFields{}
	for _, v := range s.roster.all {
		p := peerFields{Peer: v.ID, Name: v.Name, Host: v.hosted, Joined: events.Millis(v.joined), Reason: v.reason}
		if v.gone {
			p.Left = new(events.Millis(v.left))
		}
		if l := &v.link; l.samples > 0 {
			p.linkFields = &linkFields{
				events.Millis(l.meanRTT()), events.Millis(l.worstRTT), events.Percent(l.lossIn()), events.Percent(l.lossOut()),
				uint64(l.resends), uint64(l.repeats),
			}
		}
		peers = append(peers, p)
	}
	// A damaged clock must not keep the event from being encoded, which takes a year of four digits.
	began := time.Unix(min(max(s.Began.Unix(), 0), 1<<37), int64(s.Began.Nanosecond())).Round(time.Millisecond)
	out.Event("capture", captureEvent{
		events.Millis(s.Duration), s.Complete, peers, began, s.Game, s.Self, s.Voice, s.received, s.sent, s.dropped,
	}, "")
	for _, r := range s.flows.LargestFirst() {
		out.Event("traffic", traffic.Describe(r), "")
	}
	for _, r := range s.objects.LargestFirst() {
		out.Event("object_traffic", objectEvent{r.Key.ID, cmp.Or(r.Key.Kind, traffic.OtherKind), r.Amount}, "")
	}
	for _, i := range s.incidents {
		out.Event("incident", events.DescribeIncident(i, s.roster.rawName(i.Peer)), "")
	}
}
