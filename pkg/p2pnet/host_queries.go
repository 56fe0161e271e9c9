package p2pnet

import (
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// The host's core answers these questions itself, so its game's frame rate does not show in the answers.

func answerClock(l *link, body []byte, reading time.Duration) error {
	r, e := wire.Reader{Rest: body}, l.env
	e.head = wire.AppendNumbers(e.head[:0], wire.KindClockReply, r.Number(), uint64(reading.Microseconds()))
	l.sendUnreliable(e.head, nil)
	return r.Err()
}

func answerProbe(l *link, body []byte, how arrival) error {
	r := wire.Reader{Rest: body}
	number, channel := r.Number(), wire.Channel(r.Uvarint(uint64(wire.Sequenced)))
	if r.Err() != nil {
		return r.Err()
	}
	if channel == wire.Sequenced {
		fresh, err := l.advanceStream(streamKey{}, how.number)
		if !fresh {
			return err
		}
	}
	stats := l.conn.Stats(l.env.now)
	head := wire.AppendNumbers(nil, wire.KindProbeReply, number, uint64(how.resends), stats.Resends, stats.Repeats, stats.PacketsOut, stats.PacketsLost)
	if how.reliable {
		return l.sendReply(head, r.Rest[:min(len(r.Rest), l.env.cfg.Limits.Message)])
	}
	l.sendUnreliable(head, r.Rest[:min(len(r.Rest), conn.MaxUnreliable-len(head))])
	return nil
}

// admitQuery returns the number of a request for stats or traffic, and counts it against their shared rate.
func admitQuery(l *link, body []byte) (uint64, error) {
	r := wire.Reader{Rest: body}
	number := r.Number()
	if r.Err() == nil && !l.statsRate.AllowN(l.env.now, 1) {
		return 0, errTooManyRequests
	}
	return number, r.Err()
}

func answerStats(l *link, body []byte, players *roster) error {
	number, err := admitQuery(l, body)
	if err != nil {
		return err
	}
	var entries []statsEntry
	for _, stats := range players.stats(0) {
		entries = append(entries, statsEntry(stats))
	}
	return l.sendReply(wire.AppendNumbers(nil, wire.KindStatsReply, number), wire.Marshal(entries))
}
