package p2pnet_test

import (
	"net/netip"
	"slices"
	"time"
)

func among(peers []*peer, addr netip.AddrPort) bool {
	return slices.ContainsFunc(peers, func(p *peer) bool { return p.LocalAddr().String() == addr.String() })
}

// cut drops all traffic between two groups of peers.
func (l *lab) cut(these, those []*peer) {
	l.net.Tap(func(from, to netip.AddrPort, _ []byte) bool {
		return (!among(these, from) || !among(those, to)) && (!among(those, from) || !among(these, to))
	})
}

// isolate drops all traffic between some peers and everyone else, present or future.
func (l *lab) isolate(peers ...*peer) {
	l.net.Tap(func(from, to netip.AddrPort, _ []byte) bool { return among(peers, from) == among(peers, to) })
}

func (l *lab) heal() { l.net.Tap(nil) }

func (l *lab) outage(d time.Duration, peers ...*peer) {
	l.isolate(peers...)
	l.run(d)
	l.heal()
}

// mute drops what a peer sends, while it still hears the others.
func (l *lab) mute(d time.Duration, p *peer) {
	l.net.Tap(func(from, _ netip.AddrPort, _ []byte) bool { return !among([]*peer{p}, from) })
	l.run(d)
	l.heal()
}

// stall keeps a game from calling Update.
func (l *lab) stall(p *peer, d time.Duration) {
	p.stalled = true
	l.run(d)
	p.stalled = false
}
