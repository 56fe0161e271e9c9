package p2pnet_test

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

func (l *lab) expectDenied(host *peer, from string, cfg p2pnet.Config, message string) {
	l.Helper()
	_, err := l.tryJoin(host.conn.LocalAddr().String(), l.socketAt(from, netsim.Link{}), cfg)
	if refused, _ := errors.AsType[*p2pnet.RefusedError](err); refused == nil || *refused != (p2pnet.RefusedError{Reason: p2pnet.RefusedDenied, Message: message}) {
		l.Fatalf("joining from %s: %v, want %q", from, err, message)
	}
}

func (l *lab) joinFrom(host *peer, from string, cfg p2pnet.Config) *peer {
	l.Helper()
	p, err := l.tryJoin(host.conn.LocalAddr().String(), l.socketAt(from, netsim.Link{}), cfg)
	must(l, err)
	return p
}

func (l *lab) expectBans(want []p2pnet.Ban, peers ...*peer) {
	l.Helper()
	l.until("the ban lists agree", time.Minute, func() bool {
		return !slices.ContainsFunc(peers, func(p *peer) bool { return !slices.Equal(p.Bans(), want) })
	})
}

func TestBanOutlivesAHandoverAndACrash(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.splitParty(migrating, 5, netsim.Link{Delay: 30 * time.Millisecond, Loss: 0.1})
		troll := p2pnet.Config{Identity: p2pnet.NewIdentity()}
		banned, sibling := l.joinFrom(p[0], "10.9.0.1:1", troll), l.joinFrom(p[0], "10.9.0.1:2", p2pnet.Config{})
		ban := p2pnet.Ban{Key: troll.Identity.Key(), Name: "troll", Reason: "spam", Addr: p[0].PeerAddr(banned.ID()).Addr()}
		if err := p[1].Ban(ban); !errors.Is(err, p2pnet.ErrNotHost) || p[1].PeerAddr(1).IsValid() {
			l.Fatalf("a client could ban, or see an address: %v", err)
		}
		must(l, p[0].Ban(ban))
		l.run(time.Second)
		l.expectEnd(banned, p2pnet.ReasonKicked)
		for i, leave := range []func(){func() { must(l, l.quit(p[0])) }, func() { l.crash(p[1]) }} {
			l.expectBans([]p2pnet.Ban{ban}, p[i:]...)
			leave()
			host := p[i+1]
			l.follow(host, time.Minute, append(slices.Clone(p[i+1:]), sibling)...)
			l.expectDenied(host, fmt.Sprint("10.9.0.2:1", i), troll, "banned: spam")
			l.expectDenied(host, fmt.Sprint("10.9.0.1:1", i), p2pnet.Config{Tool: true}, "banned: this address may not join")
		}
		must(l, p[2].Unban(ban.Key))
		l.expectBans(nil, p[2:]...)
		l.joinFrom(p[2], "10.9.0.1:3", troll)
	})
}

func TestPrivateAddressesStayOutOfHeirsBanLists(t *testing.T) {
	for _, privateSession := range []bool{true, false} {
		inLab(t, func(l *lab) {
			host := l.host(p2pnet.Config{Migrate: true, Private: privateSession})
			early := l.join(host, netsim.Link{}, p2pnet.Config{})
			troll := p2pnet.Config{Identity: p2pnet.NewIdentity(), Private: !privateSession}
			ban := p2pnet.Ban{Key: troll.Identity.Key(), Addr: host.PeerAddr(l.joinFrom(host, "10.9.0.1:1", troll).ID()).Addr()}
			must(l, host.Ban(ban))
			l.expectDenied(host, "10.9.0.1:2", p2pnet.Config{}, "banned: this address may not join")
			l.expectBans([]p2pnet.Ban{{Key: ban.Key}}, early, l.join(host, netsim.Link{}, p2pnet.Config{}))
		})
	}
}

func TestTheWinnersBansStandAfterAMerge(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.splitParty(rejoining, 5, netsim.Link{Delay: 20 * time.Millisecond})
		l.cut(p[:3], p[3:])
		l.follow(p[3], time.Minute, p[3:]...)
		absent, _ := p[4].Peer(p[4].ID())
		must(l, p[0].Ban(p2pnet.Ban{Key: absent.Key}))
		must(l, p[3].Ban(p2pnet.Ban{Key: p2pnet.Key{1}}))
		l.heal()
		l.expectOneSession(p[0], time.Minute, p[:4]...)
		l.expectBans([]p2pnet.Ban{{Key: absent.Key}}, p[:4]...)
		l.expectEnd(p[4], p2pnet.ReasonReplaced)
	})
}

func TestAFullBanListReachesALateJoiner(t *testing.T) {
	inLab(t, func(l *lab) {
		identity := p2pnet.NewIdentity()
		host := l.host(p2pnet.Config{Migrate: true, Identity: identity})
		if host.Ban(p2pnet.Ban{}) == nil || host.Ban(p2pnet.Ban{Key: identity.Key()}) == nil {
			l.Fatal("the host banned nobody, or itself")
		}
		ban := p2pnet.Ban{Addr: netip.MustParseAddr("2001:db8::1")}
		for i := range 4096 {
			ban.Key, ban.Name, ban.Reason = p2pnet.Key{0, byte(i >> 8), byte(i), 1}, "", ""
			if i < 128 {
				ban.Name, ban.Reason = strings.Repeat("n", p2pnet.MaxName), strings.Repeat("r", 600)
			}
			must(l, host.Ban(ban))
		}
		must(l, host.Ban(ban))
		if err := host.Ban(p2pnet.Ban{Key: p2pnet.Key{9}}); !errors.Is(err, p2pnet.ErrLimit) {
			l.Fatalf("one ban too many: %v", err)
		}
		late := l.join(host, netsim.Link{}, p2pnet.Config{})
		l.run(2 * time.Second)
		l.expectBans(host.Bans(), late)
	})
}
