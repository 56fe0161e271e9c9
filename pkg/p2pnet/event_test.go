package p2pnet_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

func TestEachTargetReachesExactlyItsPeersOnEachChannel(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(p2pnet.Config{}, 3, lan)
		for _, channel := range []p2pnet.Channel{p2pnet.ReliableOrdered, p2pnet.Unreliable, p2pnet.UnreliableSequenced} {
			event := p2pnet.NewEvent[int](channel.String(), channel)
			for _, c := range []struct {
				from int
				to   p2pnet.Target
				want string
			}{
				{1, p2pnet.ToAll, "1234"}, {2, p2pnet.ToAll, "1234"}, {1, p2pnet.ToOthers, "234"}, {2, p2pnet.ToOthers, "134"},
				{1, p2pnet.ToHost, "1"}, {2, p2pnet.ToHost, "1"}, {1, p2pnet.To(3), "3"}, {2, p2pnet.To(3), "3"},
				{2, p2pnet.To(1), "1"}, {2, p2pnet.To(2), "2"}, {2, p2pnet.To(), ""},
				{1, p2pnet.To(4, 1, 4, 99), "14"}, {2, p2pnet.To(4, 2, 1, 4, 99), "124"},
			} {
				var got []byte
				for _, to := range p {
					event.Off(to.Session)
					must(l, event.On(to.Session, func(from p2pnet.PeerID, v int) {
						if got = append(got, '0'+byte(to.ID())); int(from) != c.from || v != 7 {
							l.Errorf("got %d from %d", v, from)
						}
					}))
				}
				must(l, event.Raise(p[c.from-1].Session, c.to, 7))
				l.run(200 * time.Millisecond)
				if slices.Sort(got); string(got) != c.want {
					l.Errorf("%v from %d to %v reached %q, want %q", channel, c.from, c.to, got, c.want)
				}
			}
		}
		for _, from := range p[:2] {
			if err := chat.RaiseToPeer(from.Session, 99, "?"); !errors.Is(err, p2pnet.ErrUnknownPeer) {
				l.Errorf("to an unknown peer: %v", err)
			}
		}
	})
}

func TestBystanderSeesTheOrderInWhichTheHostDispatches(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(p2pnet.Config{}, 3, netsim.Link{Delay: 20 * time.Millisecond, Jitter: 15 * time.Millisecond, Loss: 0.1})
		must(l, chat.On(p[0].Session, func(from p2pnet.PeerID, text string) {
			if from != 1 {
				must(l, chat.RaiseToAll(p[0].Session, "re "+text))
			}
		}))
		for i := range 100 {
			for _, sender := range p[:3] {
				must(l, chat.RaiseToAll(sender.Session, fmt.Sprint(i)))
			}
			l.step()
		}
		l.until("all arrive", 10*time.Second, func() bool { return len(p[3].log) == 500 })
		l.expect(p[3], p[0].log...)
	})
}

func TestHostOnlyIsEnforcedByTheHostAndByTheReceiver(t *testing.T) {
	for _, channel := range []p2pnet.Channel{p2pnet.ReliableOrdered, p2pnet.Unreliable} {
		for _, enforcer := range []int{0, 2} {
			inLab(t, func(l *lab) {
				p := l.party(p2pnet.Config{}, 2, lan)
				strict, lax := p2pnet.NewEvent[int]("score", channel, p2pnet.HostOnly), p2pnet.NewEvent[int]("score", channel)
				must(l, strict.On(p[enforcer].Session, nil))
				must(l, lax.On(p[2].Session, func(from p2pnet.PeerID, v int) { p[2].note("%d from %d", v, from) }))
				must(l, lax.RaiseToAll(p[1].Session, 666))
				l.run(time.Second)
				must(l, strict.RaiseToAll(p[0].Session, 1))
				l.run(time.Second)
				l.expect(p[2], "1 from 1")
				if err := strict.RaiseToAll(p[1].Session, 2); !errors.Is(err, p2pnet.ErrNotHost) {
					l.Fatalf("a client's raise returned %v", err)
				}
			})
		}
	}
}

func TestNamesWithOneHashClash(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(p2pnet.Config{}, 1, lan)
		first, second := p2pnet.NewEvent[int]("costarring"), p2pnet.NewEvent[int]("liquid")
		must(l, first.On(p[0].Session, func(p2pnet.PeerID, int) { p[0].note("costarring") }))
		must(l, p[0].Provide("costarring", p2pnet.Provider{}))
		for _, err := range []error{second.On(p[0].Session, nil), second.RaiseToAll(p[0].Session, 1), p[0].Provide("liquid", p2pnet.Provider{})} {
			if text := fmt.Sprint(err); !errors.Is(err, p2pnet.ErrNameClash) || !strings.Contains(text, `"costarring" and "liquid" share the hash 0x5e4daa9d`) {
				l.Errorf("got %v", err)
			}
		}
		// Another build's event must not reach the wrong handler either.
		must(l, second.RaiseToHost(p[1].Session, 1))
		l.run(time.Second)
		l.expect(p[0])
		for _, name := range []string{"", "\xff", strings.Repeat("n", p2pnet.MaxName+1)} {
			if err := p2pnet.NewEvent[int](name).RaiseToAll(p[0].Session, 1); !errors.Is(err, p2pnet.ErrBadName) {
				l.Errorf("name %q: %v", name, err)
			}
		}
	})
}

func TestToolsSeeNamesOfEventsThatTheyDoNotKnow(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(p2pnet.Config{}, 1, lan)
		tool := l.join(p[0], lan, p2pnet.Config{Tool: true})
		l.run(time.Second)
		tool.log = nil
		tool.OnMessage(func(m p2pnet.Message) { tool.note("%s %v %d %t %x", m.Name, m.Channel, m.From, m.Typed, m.Data) })
		for range 2 {
			must(l, p2pnet.NewEvent[int]("hit").RaiseToAll(p[1].Session, 5))
			l.run(time.Second)
			must(l, loose.RaiseToAll(p[1].Session, []byte{1}))
			l.run(time.Second)
			l.expect(tool, "hit reliable 2 true 05", "loose unreliable 2 false 01")
		}
		must(l, chat.RaiseToPeer(tool.Session, 2, "psst"))
		l.run(time.Second)
		l.expect(p[1], "3: psst")
		if len(p[0].Peers()) != 2 || len(tool.Peers()) != 2 {
			l.Fatalf("the tool is in a roster: %v", tool.Peers())
		}
	})
}

func TestFilteredBackgroundEventsNeedNoUpdate(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(p2pnet.Config{}, 3, lan)
		voice := p2pnet.NewEvent[[]byte]("voice", p2pnet.Unreliable, p2pnet.Background)
		heard := make(chan p2pnet.PeerID, 10)
		for _, listener := range p {
			listener.stalled = true
			must(l, voice.On(listener.Session, func(p2pnet.PeerID, []byte) { heard <- listener.ID() }))
		}
		must(l, voice.Filter(p[0].Session, func(from, to p2pnet.PeerID) bool { return from == 2 && to != 4 }))
		must(l, voice.RaiseToOthers(p[1].Session, []byte("hi")))
		must(l, voice.RaiseToOthers(p[0].Session, []byte("filtered out")))
		l.run(50 * time.Millisecond)
		if len(heard) != 2 || <-heard != 1 || <-heard != 3 {
			l.Fatal("want it heard by peers 1 and 3 alone")
		}
	})
}

func TestFilterAppliesToReliableEvents(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(p2pnet.Config{}, 3, lan)
		must(l, chat.Filter(p[0].Session, func(from, to p2pnet.PeerID) bool { return from%2 == to%2 }))
		must(l, chat.RaiseToAll(p[0].Session, "odd"))
		must(l, chat.RaiseToOthers(p[1].Session, "even"))
		l.run(time.Second)
		l.expect(p[0], "1: odd")
		l.expect(p[1])
		l.expect(p[2], "1: odd")
		l.expect(p[3], "2: even")
	})
}

func TestSenderCannotMoveAReliableFilterOutOfUpdate(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(p2pnet.Config{}, 2, lan)
		asked := make(chan p2pnet.PeerID, 10)
		must(l, chat.Filter(p[0].Session, func(_, to p2pnet.PeerID) bool { asked <- to; return false }))
		p[0].stalled = true
		must(l, p2pnet.NewEvent[string]("chat", p2pnet.Unreliable).RaiseToOthers(p[1].Session, "sideways"))
		l.run(time.Second)
		if len(asked) > 0 {
			l.Fatal("the filter ran while Update did not")
		}
		l.expect(p[2])
	})
}

func TestCallbacksMayCallBackIntoTheSession(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(p2pnet.Config{}, 1, lan)
		again, count := p2pnet.NewEvent[int]("again"), 0
		must(l, again.On(p[1].Session, func(p2pnet.PeerID, int) {
			count++
			p[1].Update()
			_ = again.RaiseToPeer(p[1].Session, 2, 0) // fails once the session has closed
		}))
		must(l, again.RaiseToPeer(p[1].Session, 2, 0))
		if l.step(); count == 0 {
			l.Fatal("the handler did not run")
		}
		must(l, chat.On(p[1].Session, func(p2pnet.PeerID, string) { must(l, p[1].Close()) }))
		must(l, chat.RaiseToOthers(p[0].Session, "go"))
		l.run(time.Second)
		l.expect(p[0], "leave 2 left")
		l.expect(p[1], "1: go", "disconnect left")
	})
}

func TestSequencedStreamsAreLimited(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(p2pnet.Config{}, 1, lan)
		for n := range uint16(1024) {
			must(l, sequenced.Stream(n).RaiseToHost(p[1].Session, nil))
		}
		if err := sequenced.Stream(1024).RaiseToHost(p[1].Session, nil); !errors.Is(err, p2pnet.ErrLimit) {
			l.Fatalf("got %v", err)
		}
		l.run(time.Second)
		l.expect(p[0])
	})
}

func TestQuietStreamsMakeRoomForNewOnes(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(p2pnet.Config{}, 2, lan)
		const streams = 5000
		got := make([]int, len(p))
		for i := range p {
			must(l, sequenced.On(p[i].Session, func(p2pnet.PeerID, []byte) { got[i]++ }))
		}
		for n := range uint16(streams) {
			must(l, sequenced.Stream(n).RaiseToOthers(p[0].Session, nil))
			must(l, sequenced.Stream(n).RaiseToOthers(p[1].Session, nil))
			if n%3 == 0 { // 180 new streams a second
				l.step()
			}
		}
		l.run(time.Second)
		if want := []int{streams, streams, 2 * streams}; !slices.Equal(got, want) {
			l.Errorf("the peers got %v events, want %v", got, want)
		}
	})
}

func TestCallsEndInAReplyAnErrorOrATimeOut(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(p2pnet.Config{}, 3, lan)
		half := p2pnet.NewCall[int, int]("half")
		for _, answerer := range p[:3] {
			must(l, half.Handle(answerer.Session, func(from p2pnet.PeerID, n int) (int, error) {
				if n%2 != 0 {
					return 0, fmt.Errorf("peer %d sent an odd number", from)
				}
				return n / 2, nil
			}))
		}
		ask := func(from *peer, to p2pnet.PeerID, n int, meanwhile func()) (got int, err error) {
			results := 0
			must(l, half.Go(from.Session, to, n, time.Second, func(v int, e error) { got, err, results = v, e, results+1 }))
			meanwhile()
			if l.run(2 * time.Second); results != 1 {
				l.Fatalf("%d results", results)
			}
			return got, err
		}
		nothing := func() {}
		for _, from := range p[:2] {
			for _, to := range p[:3] {
				if got, err := ask(from, to.ID(), 8, nothing); got != 4 || err != nil {
					l.Errorf("%d to %d: %d, %v", from.ID(), to.ID(), got, err)
				}
			}
		}
		_, err := ask(p[1], 3, 7, nothing)
		if remote, ok := errors.AsType[*p2pnet.RemoteError](err); !ok || remote.Message != "peer 2 sent an odd number" {
			l.Errorf("a handler's error: %v", err)
		}
		if _, err := ask(p[1], 4, 8, nothing); !errors.Is(err, p2pnet.ErrNoHandler) {
			l.Errorf("no handler: %v", err)
		}
		p[2].stalled = true
		if _, err := ask(p[1], 3, 8, nothing); !errors.Is(err, context.DeadlineExceeded) {
			l.Errorf("no answer: %v", err)
		}
		if _, err := ask(p[1], 3, 8, func() { must(l, p[0].Kick(3, "")) }); !errors.Is(err, p2pnet.ErrUnknownPeer) {
			l.Errorf("the callee left: %v", err)
		}
	})
}

func TestProbesAndStatsMeasureTheLink(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(p2pnet.Config{}, 1, netsim.Link{Delay: 40 * time.Millisecond})
		tool := l.join(p[0], netsim.Link{Delay: 25 * time.Millisecond}, p2pnet.Config{Tool: true, NoRepeats: true})
		l.run(time.Second)
		for _, channel := range []p2pnet.Channel{p2pnet.ReliableOrdered, p2pnet.Unreliable, p2pnet.UnreliableSequenced} {
			if r, err := tool.Probe(l.Context(), channel, 100); err != nil || r.RTT != 50*time.Millisecond || r.Resends != 0 {
				l.Errorf("%v: %+v, %v", channel, r, err)
			}
		}
		stats, err := tool.HostStats(l.Context())
		if err != nil || len(stats) != 1 || stats[0].Peer != 2 || (stats[0].RTT-80*time.Millisecond).Abs() > 2*time.Millisecond {
			l.Errorf("the host's view: %+v, %v", stats, err)
		}
		tool.conn.SetLink(netsim.Link{Delay: 25 * time.Millisecond, Loss: 0.2, Seed: 3})
		resends := 0
		for range 50 {
			r, err := tool.Probe(l.Context(), p2pnet.ReliableOrdered, 100)
			if resends += r.Resends; err != nil || r.Host.Repeats > 0 || r.Resends > 0 != (r.RTT > 51*time.Millisecond) {
				l.Fatalf("%+v, %v", r, err)
			}
		}
		if resends < 10 {
			l.Errorf("only %d resends at 20%% loss", resends)
		}
	})
}

func TestClientsShareTheHostsClock(t *testing.T) {
	inLab(t, func(l *lab) {
		host := l.host(p2pnet.Config{})
		l.run(10 * time.Second)
		client := l.join(host, netsim.Link{Delay: 60 * time.Millisecond, Jitter: 10 * time.Millisecond, Loss: 0.1, Seed: 1}, p2pnet.Config{})
		l.run(time.Second)
		last := client.Now()
		for range 600 {
			l.step()
			now := client.Now()
			if now <= last || (now-host.Now()).Abs() > 10*time.Millisecond {
				l.Fatalf("the client went from %v to %v; the host is at %v", last, now, host.Now())
			}
			last = now
		}
	})
}

func TestNamesPastALinksTableStillArrive(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(p2pnet.Config{}, 3, lan)
		got := map[string]int{}
		p[3].OnMessage(func(m p2pnet.Message) { got[m.Name]++ })
		// Two senders together have more names than the link to the third remembers.
		for range 2 {
			for _, sender := range p[1:3] {
				for n := range 2100 {
					must(l, p2pnet.NewEvent[[]byte](fmt.Sprint(sender.ID(), "/", n)).RaiseToPeer(sender.Session, 4, nil))
				}
			}
			l.run(2 * time.Second)
		}
		for name, count := range got {
			if count != 2 || len(got) != 4200 {
				l.Fatalf("%q came %d times, among %d names", name, count, len(got))
			}
		}
		if len(got) == 0 {
			l.Fatal("nothing came")
		}
	})
}
