// Package replay serves a capture as a session.
package replay

import (
	"context"
	"net/netip"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/render"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/capture"
)

// Options are the flags of replay.
type Options struct {
	Speed     float64
	From      time.Duration
	Duration  time.Duration
	ExitAtEnd bool
	WebSocket network.WebSocket
}

// progress is the JSON form of the events "playing" and "finished".
type progress struct {
	Time     float64 `json:"time_ms"`
	Duration float64 `json:"duration_ms"`
	Complete bool    `json:"complete"`
}

// Run serves the capture at path until ctx or the duration ends.
func Run(ctx context.Context, via *network.Options, path string, o Options) error {
	if err := via.CheckWebSocket(o.WebSocket); err != nil {
		return err
	}
	s, err := host(via, path)
	if err != nil {
		return err
	}
	defer s.Close()
	playback, err := capture.Replay(s, nil, path, capture.ReplayConfig{Speed: o.Speed, From: o.From, Wait: true})
	if err != nil {
		return problem.Usage(err)
	}
	var url string
	if o.WebSocket.Addr != "" {
		if url, err = via.ServeWebSocket(s, o.WebSocket); err != nil {
			return err
		}
	}
	printer := &render.Printer{Out: via.Out, Session: s}
	printer.Print(bridge.FirstEvent(s))
	if url != "" {
		printer.Print(events.WebSocket{URL: url})
	}
	if !playback.Complete() {
		via.Out.Warnf("%s was cut short, by a crash or a full disk, or is still being written; it is whole up to %s", path, clock(playback.Duration()))
	}
	via.Out.Print(ui.Dim("The replay starts once a player or a tool has joined."))
	s.Update() // so that those who were there at the start are not said to join
	bridge.FeedRoster(s, printer.Print)
	printer.Print(events.Synced{})

	ctx, stop := network.Lasting(ctx, o.Duration)
	defer stop()
	n := narrator{out: via.Out, playback: playback}
	s.OnUpdate(func() {
		n.update()
		if n.finished && (o.ExitAtEnd || playback.Err() != nil) {
			stop()
		}
	})
	_ = s.Run(ctx) // it returns when ctx or the session has ended
	if s.Err() != nil {
		return network.Outcome(s)
	}
	if err := playback.Err(); err != nil {
		return problem.Usage(err)
	}
	return nil
}

// host starts a session with the recorded one's limits, so that each recorded message fits.
func host(via *network.Options, path string) (*p2pnet.Session, error) {
	file, err := capturefile.Open(path)
	if err != nil {
		return nil, problem.Usagef("cannot read the capture: %w", err)
	}
	defer file.Close()
	if !via.Bind.IsValid() {
		via.Bind = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	config := p2pnet.Config{Tools: p2pnet.ToolsFull, Limits: p2pnet.Limits{Message: file.Message, PeerQueue: file.PeerQueue}}
	if err := via.Configure(&config); err != nil {
		return nil, err
	}
	return via.Host(config)
}

// narrator says when the replay starts and ends.
type narrator struct {
	out               *ui.Output
	playback          *capture.Playback
	from              time.Duration
	playing, finished bool
}

func (n *narrator) update() {
	p := n.playback
	if p.Waiting() {
		n.from = p.Position()
		return
	}
	if !n.playing {
		n.playing = true
		n.say("playing", n.from, ui.Sprintf("* Playing from %s of %s", clock(n.from), clock(p.Duration())))
	}
	select {
	case <-p.Done():
		if !n.finished && p.Err() == nil {
			n.say("finished", p.Position(), "* The replay has finished")
		}
		n.finished = true
	default:
	}
}

func (n *narrator) say(event string, at time.Duration, text ui.Text) {
	n.out.Event(event, progress{events.Millis(at), events.Millis(n.playback.Duration()), n.playback.Complete()}, text)
}

func clock(d time.Duration) string { return d.Round(100 * time.Millisecond).String() }
