package lobby

import (
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/system"
)

const (
	minLeadTime = 100 * time.Millisecond
	maxLeadTime = time.Second
)

// edit changes the host's record, and opens or closes the session to match.
func (l *Lobby) edit(change func(*record) (changed bool)) {
	wasClosed := l.current.Closed
	if change(&l.current) {
		l.publish()
	}
	if l.current.Closed != wasClosed {
		l.s.SetOpen(wasClosed)
	}
}

// publish gives the record its place among the host's messages. Of several in a row, only the last is sent.
func (l *Lobby) publish() {
	if l.staged != nil {
		l.staged.Cancel()
	}
	r := l.current
	l.staged, _ = system.Stage(l.s, stateEvent, p2pnet.To(l.followers...), func() record { return r }) // it fails once the session is over
	l.s.Later(l.report)
}

func (l *Lobby) save(v p2pnet.Viewer) ([]byte, error) {
	if v.Peer != 0 && !slices.Contains(l.followers, v.Peer) {
		l.followers = append(l.followers, v.Peer)
	}
	return codec.Marshal(section{l.current, l.properties.table})
}

func (l *Lobby) unfollow(peer p2pnet.PeerID) {
	l.followers = slices.DeleteFunc(l.followers, func(id p2pnet.PeerID) bool { return id == peer })
}

func (l *Lobby) onReadyEvent(from p2pnet.PeerID, ready bool) {
	if player, ok := l.s.Peer(from); ok && !player.Dedicated && l.s.IsHost() {
		l.edit(func(r *record) bool { return r.setReady(from, ready) })
	}
}

func (l *Lobby) peerLeft(player p2pnet.Peer, _ p2pnet.DisconnectError) {
	l.unfollow(player.ID)
	delete(l.properties.table, player.ID)
	if l.s.IsHost() {
		l.edit(func(r *record) bool { return r.setReady(player.ID, false) })
	}
}

func (l *Lobby) hostChanged(p2pnet.PeerID) {
	l.followers = nil
	l.properties.noteHost()
	if !l.s.IsHost() {
		return
	}
	l.merging = false
	for _, p := range l.s.Peers() {
		if p.ID != l.s.ID() {
			l.followers = append(l.followers, p.ID)
		}
	}
	if l.current.MinPlayers == 0 {
		l.current = l.own
	}
	if l.current.Closed {
		l.s.SetOpen(false)
	}
	// The others are still finding their way here, and could not be told of a start in time.
	l.current.cancel()
	for _, id := range l.current.Ready {
		if _, present := l.s.Peer(id); !present {
			l.current.setReady(id, false)
		}
	}
	l.publish()
	l.onReadyEvent(l.s.ID(), l.wantsReady)
	l.properties.warn(l.properties.publish(l.properties.unheard()...))
}

// advance starts, cancels or locks the countdown, as the players and the time require.
func (l *Lobby) advance() {
	if l.current.Stage != stageLocked && len(l.current.Ready) > 0 {
		l.edit(func(r *record) bool { return r.advance(l.s.Now(), l.leadTime(), l.s.Peers()) })
	}
}

// leadTime is enough time for a record to reach the farthest player, with a resend.
func (l *Lobby) leadTime() time.Duration {
	var worst time.Duration
	for _, link := range l.s.Stats() {
		worst = max(worst, link.RTT)
	}
	return min(minLeadTime+2*worst, maxLeadTime)
}
