package p2pnet_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const frame = sessiontest.Frame

// lab is a rig whose peers write down what they are told.
type lab struct {
	*testing.T
	rig   *sessiontest.Rig
	net   *netsim.Network
	peers []*peer
}

type peer struct {
	*p2pnet.Session
	node    *sessiontest.Peer
	conn    *netsim.Conn
	log     []string
	stalled bool // its game does not call Update
}

func inLab(t *testing.T, test func(*lab)) {
	t.Helper()
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) { test(&lab{T: t, rig: r, net: r.Network}) })
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (l *lab) socket(link netsim.Link) *netsim.Conn { return l.rig.Listen(link) }

func (l *lab) socketAt(addr string, link netsim.Link) *netsim.Conn { return l.rig.ListenAt(addr, link) }

func (l *lab) host(cfg p2pnet.Config) *peer { return l.watch(l.rig.Host(cfg)) }

func (l *lab) tryJoin(target string, conn *netsim.Conn, cfg p2pnet.Config) (*peer, error) {
	node, err := l.rig.JoinFrom(conn, target, cfg)
	if err != nil {
		return nil, err
	}
	return l.watch(node), nil
}

func (l *lab) join(host *peer, link netsim.Link, cfg p2pnet.Config) *peer {
	l.Helper()
	p, err := l.tryJoin(host.Code(), l.socket(link), cfg)
	must(l, err)
	return p
}

// party makes a host and clients, all synced, with empty logs.
func (l *lab) party(cfg p2pnet.Config, clients int, link netsim.Link) []*peer {
	l.Helper()
	peers := []*peer{l.host(cfg)}
	for range clients {
		link.Seed++
		peers = append(peers, l.join(peers[0], link, p2pnet.Config{Password: cfg.Password}))
	}
	l.until("everyone is synced", time.Minute, func() bool {
		return !slices.ContainsFunc(peers, func(p *peer) bool { return !p.Synced() || len(p.Peers()) != len(peers) })
	})
	l.run(10 * frame)
	for _, p := range peers {
		p.log = nil
	}
	return peers
}

func (l *lab) add(s *p2pnet.Session, conn *netsim.Conn) *peer { return l.watch(l.rig.Add(s, conn)) }

func (l *lab) watch(node *sessiontest.Peer) *peer {
	s := node.Session
	p := &peer{Session: s, node: node, conn: node.Conn}
	node.Loop = func() {
		if !p.stalled {
			p.Update()
		}
	}
	s.OnJoin(func(o p2pnet.Peer) { p.note("join %d", o.ID) })
	s.OnLeave(func(o p2pnet.Peer, why p2pnet.DisconnectError) { p.note("leave %d %s", o.ID, why.Reason) })
	s.OnAway(func(o p2pnet.Peer) { p.note("away %d", o.ID) })
	s.OnBack(func(o p2pnet.Peer) { p.note("back %d", o.ID) })
	s.OnHostChange(func(id p2pnet.PeerID) { p.note("host %d", id) })
	s.OnDisconnect(func(why p2pnet.DisconnectError) { p.note("disconnect %s", why.Reason) })
	must(l, chat.On(s, func(from p2pnet.PeerID, text string) { p.note("%d: %s", from, text) }))
	l.peers = append(l.peers, p)
	return p
}

var chat = p2pnet.NewEvent[string]("chat")

func (p *peer) note(format string, args ...any) { p.log = append(p.log, fmt.Sprintf(format, args...)) }

func (l *lab) step() { l.rig.Step() }

func (l *lab) run(d time.Duration) { l.rig.For(d) }

func (l *lab) until(what string, within time.Duration, done func() bool) {
	l.Helper()
	if !l.rig.Await(within, done) {
		for _, p := range l.peers {
			l.Logf("peer %d: %v; %q", p.ID(), p.Err(), p.log[max(0, len(p.log)-10):])
		}
		l.Fatalf("not within %v: %s", within, what)
	}
}

func (l *lab) during(blocking func()) { l.rig.During(blocking) }

func (l *lab) quit(p *peer) error { return l.rig.Leave(p.node) }

func (l *lab) crash(p *peer) { l.rig.Crash(p.node) }

var blackout = sessiontest.Blackout

// expect checks and empties a peer's log.
func (l *lab) expect(p *peer, want ...string) {
	l.Helper()
	if !slices.Equal(p.log, want) {
		l.Fatalf("peer %d was told %q, want %q", p.ID(), p.log, want)
	}
	p.log = nil
}
