package p2pnet_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/system"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

var nearby = netsim.Link{Delay: 20 * time.Millisecond}

func (l *lab) stage(p *peer, to p2pnet.Target, text string) system.Change {
	l.Helper()
	change, err := system.Stage(p.Session, chat, to, func() string { return text })
	must(l, err)
	return change
}

func (l *lab) commit(p *peer, to p2pnet.Target, text string) system.Change {
	l.Helper()
	change, err := system.Commit(p.Session, chat, to, text)
	must(l, err)
	return change
}

func TestStagedChangesKeepTheirPlace(t *testing.T) {
	inLab(t, func(l *lab) {
		peers := l.party(p2pnet.Config{}, 2, nearby)
		sender := peers[1]
		replaced, kept := l.stage(sender, p2pnet.ToOthers, "replaced"), l.stage(sender, p2pnet.ToOthers, "a")
		if !replaced.Cancel() {
			t.Error("a staged change could not be cancelled")
		}
		l.during(func() { must(l, chat.RaiseToOthers(sender.Session, "b")) }) // on another goroutine
		if kept.Cancel() {
			t.Error("a change was cancelled after an event had followed it")
		}
		l.stage(sender, p2pnet.ToOthers, "c")
		system.OnClose(sender.Session, func() { l.stage(sender, p2pnet.ToOthers, "d") })
		must(l, l.quit(sender))
		l.run(time.Second)
		l.expect(peers[2], "2: a", "2: b", "2: c", "2: d", "leave 2 left")
	})
}

func TestLaterRunsAmongOwnEvents(t *testing.T) {
	inLab(t, func(l *lab) {
		host := l.host(p2pnet.Config{})
		host.Later(func() { host.note("a") })
		must(l, chat.RaiseToAll(host.Session, "b"))
		host.Later(func() { host.note("c") })
		l.step()
		l.expect(host, "a", "1: b", "c")
	})
}

func TestChangesPassAFullQueueInOrder(t *testing.T) {
	inLab(t, func(l *lab) {
		// Copied for each client, the burst would be over the session's limit.
		limits := p2pnet.Limits{PeerQueue: 64 << 10, SessionQueue: 4 << 20}
		peers := l.party(p2pnet.Config{Limits: limits}, 4, netsim.Link{Delay: 20 * time.Millisecond, Loss: 0.02})
		var want []string
		for i := range 2000 {
			text := fmt.Sprint(i, strings.Repeat("x", i%7*400))
			l.commit(peers[0], p2pnet.ToOthers, text)
			want = append(want, "1: "+text)
		}
		if err := chat.RaiseToOthers(peers[0].Session, "no room"); !errors.Is(err, p2pnet.ErrQueueFull) {
			t.Errorf("an event behind the burst got %v", err)
		}
		must(l, chat.RaiseToPeer(peers[1].Session, 3, "forwarded"))
		l.until("the burst arrives", time.Minute, func() bool { return len(peers[2].log) > len(want) && len(peers[4].log) == len(want) })
		l.expect(peers[4], want...)
		l.expect(peers[2], append(want, "2: forwarded")...)
	})
}

func TestChangesAreBounded(t *testing.T) {
	inLab(t, func(l *lab) {
		cfg := p2pnet.Config{Limits: p2pnet.Limits{PeerQueue: 16 << 10, Snapshot: 64 << 10}}
		host := l.host(cfg)
		client := l.join(host, nearby, cfg)
		l.until("it is synced", time.Minute, client.Synced)
		client.conn.SetLink(blackout)
		page := strings.Repeat("x", 1000)
		var err error
		for range 200 {
			l.commit(host, p2pnet.ToOthers, page)
			_, err = system.Commit(client.Session, chat, p2pnet.ToHost, page)
		}
		if !errors.Is(err, p2pnet.ErrQueueFull) {
			t.Errorf("the client's last change got %v", err)
		}
		l.run(time.Second)
		l.expect(host, "join 2", "leave 2 "+string(p2pnet.ReasonTooSlow))
	})
}

func TestResentChangesGoFirst(t *testing.T) {
	inLab(t, func(l *lab) {
		peers := l.party(p2pnet.Config{Migrate: true}, 3, nearby)
		l.crash(peers[0])
		var changes []system.Change
		sender := peers[2]
		changes = append(changes, l.commit(sender, p2pnet.ToHost, "lost 1"), l.commit(sender, p2pnet.ToHost, "lost 2"))
		sender.OnHostChange(func(p2pnet.PeerID) {
			changes[2].Resend()
			changes[1].Resend()
			changes[0].Resend()
		})
		sender.stalled = true // so that it has not heard of the new host when it raises again
		l.until("the heir takes over", time.Minute, peers[1].IsHost)
		l.run(time.Second)
		peers[1].log = nil
		must(l, chat.RaiseToHost(sender.Session, "held 1"))
		changes = append(changes, l.commit(sender, p2pnet.ToHost, "held 2"))
		sender.stalled = false
		l.run(time.Second)
		l.expect(peers[1], "3: lost 1", "3: lost 2", "3: held 1", "3: held 2")
	})
}

func TestJoinersChangesWaitBrieflyForItsSnapshot(t *testing.T) {
	inLab(t, func(l *lab) {
		host := l.host(p2pnet.Config{})
		client := l.join(host, nearby, p2pnet.Config{})
		client.stalled = true
		l.commit(client, p2pnet.ToHost, "a")
		must(l, chat.RaiseToHost(client.Session, "b"))
		l.run(time.Second)
		l.expect(host, "join 2")
		l.run(2 * time.Second)
		l.expect(host, "2: a", "2: b")
	})
}

func TestAnswerPassesAFullQueue(t *testing.T) {
	for _, route := range [][2]int{{1, 0}, {0, 1}, {1, 2}} {
		inLab(t, func(l *lab) {
			peers := l.party(p2pnet.Config{Limits: p2pnet.Limits{PeerQueue: 64 << 10}}, 2, nearby)
			caller, callee := peers[route[0]], peers[route[1]]
			ask, filler := p2pnet.NewCall[bool, string]("ask"), p2pnet.NewEvent[[]byte]("filler")
			long := strings.Repeat("x", 400)
			must(l, ask.Handle(callee.Session, func(_ p2pnet.PeerID, fail bool) (string, error) {
				for filler.RaiseToOthers(callee.Session, nil) == nil {
				}
				if fail {
					return "", errors.New(long)
				}
				return long, nil
			}))
			answered := 0
			for _, fail := range []bool{false, true} {
				must(l, ask.Go(caller.Session, callee.ID(), fail, time.Minute, func(text string, err error) {
					answered++
					if _, remote := errors.AsType[*p2pnet.RemoteError](err); remote != fail || !fail && text != long {
						t.Errorf("route %v: got %.10q, %v", route, text, err)
					}
				}))
			}
			l.until("both are answered", 30*time.Second, func() bool { return answered == 2 })
		})
	}
}

func TestCallIsRefusedBeforeItsHandlerWhenTooMuchWaits(t *testing.T) {
	inLab(t, func(l *lab) {
		peers := l.party(p2pnet.Config{Limits: p2pnet.Limits{PeerQueue: 64 << 10, Snapshot: 64 << 10}}, 1, nearby)
		fetch := p2pnet.NewCall[int, []byte]("fetch")
		handled, answered, refused := 0, 0, 0
		must(l, fetch.Handle(peers[0].Session, func(p2pnet.PeerID, int) ([]byte, error) {
			handled++
			return make([]byte, 30<<10), nil
		}))
		for i := range 50 {
			must(l, fetch.Go(peers[1].Session, 1, i, time.Minute, func(_ []byte, err error) {
				if _, remote := errors.AsType[*p2pnet.RemoteError](err); remote {
					refused++
				} else if err == nil {
					answered++
				}
			}))
		}
		l.run(5 * time.Second)
		if answered != handled || refused == 0 || answered+refused != 50 {
			t.Errorf("%d calls were handled, %d answered and %d refused", handled, answered, refused)
		}
	})
}

func TestBatchesKeepTheOrder(t *testing.T) {
	inLab(t, func(l *lab) {
		peers := l.party(p2pnet.Config{}, 2, nearby)
		host, client := peers[0], peers[1]
		join := func(words []string, send func(p2pnet.Target, []byte)) {
			send(p2pnet.ToOthers, []byte(strings.Join(words, "+")))
		}
		if _, err := system.NewBatcher(host.Session, p2pnet.NewEvent[[]byte]("anyone's"), join); !errors.Is(err, p2pnet.ErrBadConfig) {
			t.Errorf("an event that is not HostOnly got %v", err)
		}
		words := p2pnet.NewEvent[[]byte]("words", p2pnet.HostOnly)
		must(l, words.On(client.Session, func(_ p2pnet.PeerID, batch []byte) { client.note("%s", batch) }))
		refused, err := system.NewBatcher(client.Session, words, join)
		must(l, err)
		if err := refused.Commit("x"); !errors.Is(err, p2pnet.ErrNotHost) {
			t.Errorf("a client got %v", err)
		}
		b, err := system.NewBatcher(host.Session, words, join)
		must(l, err)
		stage := func(word string) system.Change {
			change, err := b.Stage(word)
			must(l, err)
			return change
		}
		kept := stage("a")
		must(l, b.Commit("b"))
		if kept.Cancel() || !stage("replaced").Cancel() {
			t.Error("only a change that no committed one has followed can be cancelled")
		}
		stage("c")
		l.stage(host, p2pnet.ToOthers, "d")
		must(l, b.Commit("e"))
		must(l, chat.RaiseToOthers(host.Session, "f"))
		must(l, b.Commit("g"))
		l.run(time.Second)
		l.expect(client, "a+b+c", "1: d", "e", "1: f", "g")

		// What the host passes on for a player comes before that player's departure.
		must(l, chat.On(host.Session, func(_ p2pnet.PeerID, text string) { must(l, b.Commit(text)) }))
		host.stalled = true
		must(l, chat.RaiseToHost(peers[2].Session, "bye"))
		must(l, l.quit(peers[2]))
		host.stalled = false
		l.run(time.Second)
		l.expect(client, "bye", "leave 3 left")
	})
}
