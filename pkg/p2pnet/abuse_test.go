package p2pnet_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// Bytes of the protocol, as docs/spec/protocol.md has them.
var (
	eventToOthers  = []byte{0x81, 1, 2, 3, 4}
	syncRequest    = []byte{14}
	statsRequest   = []byte{12, 1}
	pathChallenge  = []byte{18, 1, 2, 3, 4, 5, 6, 7, 8}
	sequencedEvent = []byte{0x89}
)

func TestMemberThatBreaksTheRulesIsRemovedAndNobodyElseNotices(t *testing.T) {
	send := func(channel p2pnet.Channel, times int, msg []byte) func(*p2pnet.Session) {
		return func(s *p2pnet.Session) {
			for range times {
				p2pnet.SendUnchecked(s, channel, msg)
			}
		}
	}
	padded := func(size int) []byte { return append(bytes.Clone(eventToOthers), make([]byte, size)...) }
	for name, abuse := range map[string]struct {
		do     func(*p2pnet.Session)
		reason string
	}{
		"an empty message":        {send(p2pnet.ReliableOrdered, 1, nil), "malformed"},
		"a cut event":             {send(p2pnet.Unreliable, 1, eventToOthers[:3]), "malformed"},
		"a bad control body":      {send(p2pnet.ReliableOrdered, 1, []byte{20, 0xff}), "malformed"},
		"one byte too many":       {send(p2pnet.ReliableOrdered, 1, padded(64<<10+1)), "limit of 65536"},
		"a huge message":          {send(p2pnet.ReliableOrdered, 1, padded(2<<20)), "over the limit"},
		"a large unreliable one":  {send(p2pnet.Unreliable, 1, padded(p2pnet.MaxUnreliable+1)), "limit of 1100"},
		"too many events":         {send(p2pnet.ReliableOrdered, 20_000, eventToOthers), "too many messages"},
		"too many stats requests": {send(p2pnet.ReliableOrdered, 1000, statsRequest), "too many requests"},
		"unreliable requests":     {send(p2pnet.Unreliable, 100, syncRequest), "came unreliably"},
		"challenges in bulk":      {send(p2pnet.Unreliable, 100, pathChallenge), "malformed"},
		"too many streams": {func(s *p2pnet.Session) {
			for id := range uint32(1100) {
				p2pnet.SendUnchecked(s, p2pnet.Unreliable, binary.BigEndian.AppendUint32(bytes.Clone(sequencedEvent), id))
				time.Sleep(time.Millisecond)
			}
		}, "sequenced streams"},
	} {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(l *lab) {
				p := l.party(p2pnet.Config{Limits: p2pnet.Limits{Message: 64 << 10, EventRate: 2000}}, 2, lan)
				abuse.do(p[2].Session)
				must(l, chat.RaiseToOthers(p[1].Session, "unaware"))
				l.until("it is removed", time.Second, func() bool { return p[2].Err() != nil })
				if why, _ := errors.AsType[*p2pnet.DisconnectError](p[2].Err()); why.Reason != p2pnet.ReasonProtocol || !strings.Contains(why.Message, abuse.reason) {
					l.Errorf("it was told %v", why)
				}
				must(l, chat.RaiseToOthers(p[0].Session, "play on"))
				l.run(2 * time.Second)
				if !strings.Contains(strings.Join(p[0].log, ","), "2: unaware") || len(p[1].log) != 2 || len(p[1].Peers()) != 2 {
					l.Errorf("the host was told %q, and the bystander %q", p[0].log, p[1].log)
				}
			})
		})
	}
}

func TestNameWithTheSameHashDoesNotGetPastAFilter(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(p2pnet.Config{}, 2, lan)
		filtered, namesake := p2pnet.NewEvent[[]byte]("costarring", p2pnet.Unreliable), p2pnet.NewEvent[[]byte]("liquid", p2pnet.Unreliable)
		must(l, filtered.Filter(p[0].Session, func(_, _ p2pnet.PeerID) bool { return false }))
		p[1].OnMessage(func(m p2pnet.Message) { l.Errorf("%q was forwarded", m.Name) })
		must(l, namesake.RaiseToOthers(p[2].Session, nil))
		l.run(time.Second)
	})
}

func TestNeitherEndCanFillTheOtherWhileItsGameIsStalled(t *testing.T) {
	// A member that is away, and then back.
	away, back := []byte{2, 0xa2, 1, 9, 4, 0xf5}, []byte{2, 0xa1, 1, 9}
	for name, flood := range map[string]struct {
		from     int
		channel  p2pnet.Channel
		messages [][]byte
	}{
		"a member's requests":          {1, p2pnet.ReliableOrdered, [][]byte{syncRequest}},
		"a member's unreliable events": {1, p2pnet.Unreliable, [][]byte{eventToOthers}},
		"a host's roster changes":      {0, p2pnet.ReliableOrdered, [][]byte{away, back}},
		"a host's unreliable changes":  {0, p2pnet.Unreliable, [][]byte{away, back}},
	} {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(l *lab) {
				p := l.party(p2pnet.Config{}, 1, lan)
				victim := p[1-flood.from]
				victim.stalled = true
				for range 30 {
					for i := range 1000 {
						p2pnet.SendUnchecked(p[flood.from].Session, flood.channel, flood.messages[i%len(flood.messages)])
					}
					l.run(100 * time.Millisecond)
				}
				if held := p2pnet.HoldingsOf(victim.Session); held.Bytes > 1500<<10 {
					l.Errorf("the victim holds %+v", held)
				}
			})
		})
	}
}

func TestReconnectingCannotFillAStalledHost(t *testing.T) {
	inLab(t, func(l *lab) {
		host := l.host(p2pnet.Config{Limits: p2pnet.Limits{PeerQueue: 256 << 10, SessionQueue: 1 << 20}})
		host.stalled = true
		cfg := p2pnet.Config{Identity: p2pnet.NewIdentity()}
		for range 10 {
			p, err := l.tryJoin(host.Code(), l.socket(lan), cfg)
			if refusalOf(err) == p2pnet.RefusedBusy {
				host.stalled = false
				l.run(2 * frame)
				l.join(host, lan, cfg)
				return
			}
			must(l, err)
			for range 2 {
				must(l, blob.RaiseToHost(p.Session, make([]byte, 100<<10)))
			}
			l.run(time.Second)
		}
		l.Errorf("the host kept admitting it, and holds %+v", p2pnet.HoldingsOf(host.Session))
	})
}
