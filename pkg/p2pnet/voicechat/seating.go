package voicechat

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/system"
)

// A place is what one player may do in one channel.
type place struct {
	wishedChannel
	speak, hear bool
}

// A seat is what the host knows of one player. It does not change.
type seat struct {
	player  *player
	places  []place // the first is Proximity
	bundles bool    // it has sent a wish, so it understands them
	opus    bool
	noSound bool
	muted   []p2pnet.PeerID // sorted
}

func (s *seat) wantsSoundOf(speaker p2pnet.PeerID) bool {
	_, muted := slices.BinarySearch(s.muted, speaker)
	return !muted && !s.noSound
}

// hears returns the listener's own id for a channel in which it may hear.
func (s *seat) hears(channel string) (channelID, bool) {
	for _, p := range s.places {
		if p.Name == channel && p.hear {
			return p.ID, true
		}
	}
	return 0, false
}

// seats are sorted by player.
type seats []*seat

func (all seats) find(id p2pnet.PeerID) *seat {
	i, found := slices.BinarySearchFunc(all, id, func(s *seat, id p2pnet.PeerID) int { return cmp.Compare(s.player.id, id) })
	if !found {
		return nil
	}
	return all[i]
}

// A request is a player's wish, and the host's last answer to it.
type request struct {
	wish
	answer *grant
}

// seating is the host's record of who is in which channel. It works in Update, where the game's rule may read
// the world, and publishes the result for the goroutine that forwards frames.
type seating struct {
	session *p2pnet.Session
	access  func(p2pnet.PeerID, string) (speak, hear bool)
	current atomic.Pointer[seats]

	requests map[p2pnet.PeerID]*request
	stale    bool
	nextRule time.Duration
}

func (g *seating) seats() seats {
	if all := g.current.Load(); all != nil {
		return *all
	}
	return nil
}

func (g *seating) takeWish(from p2pnet.PeerID, w wish) {
	if _, isPlayer := g.session.Peer(from); !isPlayer || !g.session.IsHost() {
		return
	}
	if err := w.check(); err != nil {
		g.session.Logger().Debug("voice request dropped", "from", from, "error", err)
		return
	}
	slices.Sort(w.Muted)
	g.requests[from], g.stale = &request{wish: w}, true
}

func (g *seating) forget(id p2pnet.PeerID) {
	delete(g.requests, id)
	g.stale = true
}

// changeHost starts afresh: every player sends its wish again.
func (g *seating) changeHost() {
	clear(g.requests)
	g.current.Store(nil)
	g.stale = true
}

func (g *seating) update(now time.Duration, players []*player) {
	if !g.stale && (g.access == nil || now < g.nextRule) {
		return
	}
	g.stale, g.nextRule = false, now+surveyInterval
	all := make(seats, 0, len(players))
	for _, p := range players {
		all = append(all, g.seat(p))
	}
	slices.SortFunc(all, func(a, b *seat) int { return cmp.Compare(a.player.id, b.player.id) })
	g.current.Store(&all)

	if g.access != nil || slices.ContainsFunc(all, func(s *seat) bool { return len(s.places) > 1 }) {
		system.NeedRevision(g.session, channelRevision)
	}
	withoutOpus := slices.DeleteFunc(slices.Clone(all), func(s *seat) bool { return s.opus || s.noSound })
	for _, s := range all {
		if r := g.requests[s.player.id]; r != nil {
			g.answer(s.player.id, r, grantFor(s, withoutOpus))
		}
	}
}

func (g *seating) seat(p *player) *seat {
	s, channels := &seat{player: p}, []wishedChannel{{proximityID, Proximity}}
	if r := g.requests[p.id]; r != nil {
		s.bundles, s.opus, s.noSound, s.muted = true, r.Opus, r.NoSound, r.Muted
		channels = append(channels, r.Channels...)
	}
	for _, ch := range channels {
		speak, hear := true, true
		if g.access != nil {
			speak, hear = g.access(p.id, ch.Name)
		}
		s.places = append(s.places, place{ch, speak, hear})
	}
	return s
}

// grantFor counts listeners at any distance, so that the codec is already right when one walks into earshot.
func grantFor(speaker *seat, withoutOpus seats) (g grant) {
	for _, p := range speaker.places {
		if p.ID != proximityID && (p.speak || p.hear) {
			g.Channels = append(g.Channels, p.ID)
		}
		wouldHear := func(listener *seat) bool {
			_, hears := listener.hears(p.Name)
			return hears && p.speak && listener.wantsSoundOf(speaker.player.id)
		}
		if speaker.opus && !slices.ContainsFunc(withoutOpus, wouldHear) {
			g.Opus = append(g.Opus, p.ID)
		}
	}
	return g
}

func (g *seating) answer(to p2pnet.PeerID, r *request, answer grant) {
	if r.answer != nil && slices.Equal(r.answer.Channels, answer.Channels) && slices.Equal(r.answer.Opus, answer.Opus) {
		return
	}
	if err := grantEvent.RaiseToPeer(g.session, to, answer); err != nil {
		g.stale = true // so it is tried again
		return
	}
	r.answer = &answer
}
