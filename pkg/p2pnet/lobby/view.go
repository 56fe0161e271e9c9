package lobby

import (
	"errors"
	"time"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/system"
)

func (l *Lobby) load(data []byte, from p2pnet.Source) error {
	saved, err := decodeSection(data)
	if from == p2pnet.FromFile { // the rest of a saved lobby is about other players and another clock
		return l.properties.load(saved.Properties, from)
	}
	if err != nil {
		return err
	}
	r := saved.record
	l.adopt(r)
	// The host may have missed this player's SetReady in a change of host, or still have one from before its restart.
	wantsReady := l.wantsReady && (r.Round == l.reported.Round || l.reported.MinPlayers == 0) || l.wishWasTaken(r)
	if from == p2pnet.FromHost && r.isReady(l.s.ID()) != wantsReady {
		_, err = system.Commit(l.s, readyEvent, p2pnet.ToHost, wantsReady) // the queue may be full of what waited for the new host
	}
	return errors.Join(err, l.properties.load(saved.Properties, from))
}

// wishWasTaken reports whether the host counts this player as ready, as it last asked.
// A SetReady that crosses a Reset on its way counts in the new round.
func (l *Lobby) wishWasTaken(r record) bool { return l.saidReady && r.isReady(l.s.ID()) }

func (l *Lobby) merged() { l.merging, l.wantIsStale = true, true }

// adopt takes the host's record.
func (l *Lobby) adopt(r record) {
	l.current = r
	if !l.merging {
		return
	}
	if l.wantIsStale {
		l.wantsReady = r.isReady(l.s.ID())
	}
	// The two sides counted their rounds and countdowns apart. Only the time of the start tells if they are the same.
	l.merging, l.reported.Round, l.reported.Attempt = false, r.Round, r.Attempt
	if l.reported.StartAt != r.StartAt || l.phase == Started && r.Stage != stageLocked {
		l.reported.Attempt--
	}
}

func decodeSection(data []byte) (section, error) {
	var s section
	if err := codec.Unmarshal(data, &s); err != nil {
		return section{}, err
	}
	return s, s.check()
}

func (l *Lobby) onStateEvent(_ p2pnet.PeerID, r record) {
	if !l.s.IsHost() && r.check() == nil {
		l.adopt(r)
		l.report()
	}
}

func (l *Lobby) update() {
	if l.s.IsHost() {
		l.advance()
	}
	l.report()
}

// report calls the callbacks for whatever has changed since they were last called.
func (l *Lobby) report() {
	before, r := l.reported, l.current
	l.reported = r
	newRound := r.Round != before.Round && before.MinPlayers != 0
	l.wantsReady = l.wantsReady && !newRound || l.wishWasTaken(r)
	l.reportReady(before, r)
	if r.Closed != before.Closed {
		for f := range l.onOpen.Each {
			f(!r.Closed)
		}
	}
	if l.phase != Waiting && (r.Stage == stageWaiting || r.Attempt != before.Attempt || newRound) {
		ended := &l.onCancel
		if l.phase == Started {
			ended = &l.onReset
		}
		l.phase, l.seconds = Waiting, 0
		for f := range ended.Each {
			f()
		}
	}
	if r.Stage != stageWaiting && l.phase != Started {
		l.reportTime(r)
	}
}

func (l *Lobby) reportReady(before, after record) {
	reportMissing := func(from, in record, ready bool) {
		for _, id := range from.Ready {
			if in.isReady(id) {
				continue
			}
			if _, present := l.s.Peer(id); present {
				for f := range l.onReady.Each {
					f(id, ready)
				}
			}
		}
	}
	reportMissing(before, after, false)
	reportMissing(after, before, true)
}

func (l *Lobby) reportTime(r record) {
	left := r.StartAt - l.s.Now()
	if left <= 0 && r.Stage == stageLocked {
		l.phase = Started
		for f := range l.onStart.Each {
			f(r.StartAt)
		}
		return
	}
	// The cap keeps a clock that is slightly behind from counting 4, 3, 2, 1.
	seconds := int(max((min(left, r.Countdown)+time.Second-1)/time.Second, 1))
	if l.phase == Waiting || seconds < l.seconds {
		l.phase, l.seconds = CountingDown, seconds
		for f := range l.onCountdown.Each {
			f(seconds)
		}
	}
}
