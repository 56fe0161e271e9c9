package p2pnet

import (
	"bytes"
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/handshake"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/patch"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// trio is a host and two clients on a perfect network without delay, all on one goroutine.
type trio struct {
	*testing.T
	now    time.Time
	random *rand.ChaCha8
	peers  []Driven
	heard  []int
	watch  func(datagram []byte) // sees each before it arrives
}

var trioHello = NewEvent[[]byte]("hello")

func trioAddr(i int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, 0, byte(1 + i)}), DefaultPort)
}

var trioIdentities = []Identity{SeededIdentity([32]byte{1: 1}), SeededIdentity([32]byte{1: 2}), SeededIdentity([32]byte{1: 3})}

func newTrio(t *testing.T, peers int) *trio {
	r := &trio{T: t, now: time.Unix(1e9, 0), random: rand.NewChaCha8([32]byte{}), heard: make([]int, len(trioIdentities))}
	for range peers {
		r.add()
		r.run(2)
	}
	return r
}

func (r *trio) add() {
	i, host := len(r.peers), trioAddr(0)
	if i == 0 {
		host = netip.AddrPort{}
	}
	cfg := Config{Migrate: true, Identity: trioIdentities[i], Trace: func(Packet) {}}
	p := Drive(cfg, trioAddr(i), host, r.random, func() time.Time { return r.now })
	if err := errors.Join(
		trioHello.On(p.Session, func(PeerID, []byte) { r.heard[i]++ }),
		NewCall[int, int]("call").Handle(p.Session, func(_ PeerID, n int) (int, error) { return n, nil }),
		p.Provide("score", Provider{Save: func(Viewer) ([]byte, error) { return nil, nil }, Load: func([]byte, Source) error { return nil }}),
	); err != nil {
		r.Fatal(err)
	}
	r.peers = append(r.peers, p)
}

// run plays some frames, a tick apart, and calls all that the game might call at any time.
func (r *trio) run(frames int) {
	for range frames {
		r.now = r.now.Add(tickInterval)
		for _, p := range r.peers {
			if p.Joined() {
				p.Step()
				p.Stats()
				p.Invite()
				p.SendBudget(p.HostID())
			}
			p.WriteLog()
			if why, _ := errors.AsType[*DisconnectError](p.Err()); why != nil && why.Reason == ReasonPanic {
				r.Fatal(why)
			}
		}
		for rounds := 0; r.exchange(); rounds++ {
			if rounds > 1000 {
				r.Fatal("the peers answer each other without end")
			}
		}
	}
}

func (r *trio) exchange() (sent bool) {
	for from, p := range r.peers {
		p.Poll(func(to netip.AddrPort, datagram []byte) {
			sent = true
			if r.watch != nil {
				r.watch(datagram)
			}
			for i, receiver := range r.peers {
				if to == trioAddr(i) && i != from {
					receiver.Receive(trioAddr(from), bytes.Clone(datagram))
				}
			}
		})
	}
	return sent
}

// A script is a series of strings, each a step: what to do in its first byte, and a message.
const (
	stepReliable = iota
	stepUnreliable
	stepOutOfBand
	stepSecond // of waiting
	stepHostLeaves
	stepKinds
)

func script(kind byte, messages ...[]byte) (steps []byte) {
	for _, msg := range messages {
		steps = wire.AppendBytes(steps, append([]byte{kind}, msg...))
	}
	return steps
}

// perform has one peer follow a script. It reports whether the host was made to leave.
func (r *trio) perform(actor Driven, steps []byte) (hostLeft bool) {
	in := wire.Reader{Rest: steps}
	for range 24 {
		step := in.Bytes(wire.MaxControl)
		if len(step) == 0 {
			break
		}
		switch kind := step[0] % stepKinds; kind {
		case stepSecond:
			r.run(10)
		case stepHostLeaves:
			r.peers[0].BeginClose()
			hostLeft = true
		default:
			SendUnchecked(actor.Session, Channel(kind), step[1:])
		}
		if step[0] < 128 { // otherwise it shares a packet with the next
			r.run(1)
		}
	}
	r.run(3)
	return hostLeft
}

func addScripts(f *testing.F, toHost bool) {
	event := func(m wire.Event[PeerID]) []byte {
		m.ID, m.From, m.Data = wire.Hash(m.Name), 3, []byte{1}
		return append(m.AppendHeader(nil, toHost, true), m.Data...)
	}
	addrs := []netip.AddrPort{trioAddr(1), trioAddr(7)}
	rival := wire.OtherHost{Epoch: wire.Epoch(0).Next(9), Key: trioIdentities[1].Key(), Addrs: addrs}
	sections := fuzzSnapshot.encode().data
	bare := func(kind wire.Kind) []byte { return []byte{byte(kind)} }
	second, heir := script(stepSecond, nil), wire.Epoch(0).Next(1).Next(2)
	snapshot := func(purpose Source) []byte {
		return script(stepReliable, wire.Control(wire.KindSnapshot, wire.SnapshotHeader{For: uint8(purpose), Size: len(sections)}), append(bare(wire.KindSnapshotData), sections...))
	}
	compare := func(purpose Source) []byte {
		return script(stepReliable, wire.Comparison{For: uint8(purpose), Salt: 1}.Head(wire.KindCompare))
	}
	packed := func(purpose Source) []byte {
		header := wire.SnapshotHeader{For: uint8(purpose), Size: len(sections), Blocks: 1, Checksum: crc32.ChecksumIEEE(sections)}
		return script(stepReliable, wire.Control(wire.KindSnapshot, header), wire.KindSnapshotData.With(patch.Pack(sections, nil, nil)[0]...))
	}
	for _, steps := range [][]byte{
		script(stepReliable, event(wire.Event[PeerID]{Name: "other", To: ToOthers.target}), event(wire.Event[PeerID]{Name: "call", To: To(1).target, Call: wire.CallTag{Kind: wire.CallRequest, Number: 1}}),
			event(wire.Event[PeerID]{Name: "call", To: To(2).target, Call: wire.CallTag{Kind: wire.CallFailed, Number: 1}})),
		script(stepUnreliable, event(wire.Event[PeerID]{Name: "other", To: To(1, 2).target, Channel: wire.Sequenced, Stream: 3}),
			wire.AppendNumbers(nil, wire.KindClock, 5), wire.AppendNumbers(nil, wire.KindClockReply, 5, 9), wire.AppendNumbers(nil, wire.KindProbe, 1, 2)),
		script(stepReliable, append(bare(wire.KindName), "other"...), wire.AppendNumbers(nil, wire.KindStats, 1), wire.AppendNumbers(nil, wire.KindStatsReply, 1),
			wire.AppendNumbers(nil, wire.KindTraffic, 1), wire.AppendNumbers(nil, wire.KindTrafficReply, 1),
			wire.AppendNumbers(nil, wire.KindProbeReply, 1), bare(wire.KindSync), wire.Control(wire.KindSyncRefused, wire.SyncRefusal{Message: "later"})),
		script(stepReliable, wire.Control(wire.KindMember, wire.Entry{ID: 9, CanHost: true, Addrs: addrs}), wire.Control(wire.KindLeft, wire.Farewell{Reason: "kicked", Message: "afk", Peer: 3}),
			wire.Control(wire.KindRules, wire.Rules{Players: 2, Private: true}), wire.Control(wire.KindAddrs, wire.AddrList{Own: addrs, Advertised: addrs})),
		script(stepReliable, wire.Control(wire.KindWelcome, wire.Welcome{You: 2, Host: 1, Epoch: heir, Members: []wire.Entry{{ID: 1}, {ID: 2}}})),
		script(stepOutOfBand, append(bare(wire.KindChallenge), "12345678"...), append(bare(wire.KindResponse), "12345678"...), bare(wire.KindByeSeen),
			wire.Control(wire.KindDeposed, wire.HostChange{Epoch: heir}), bye(DisconnectError{Reason: ReasonLeft})),
		slices.Concat(script(stepReliable, wire.Control(wire.KindRestart, wire.Restarted{Peer: 3}), wire.Control(wire.KindRival, rival)), second,
			script(stepReliable, wire.Control(wire.KindMerge, rival)), second, second),
		slices.Concat(snapshot(FromMirror), snapshot(FromHost)),
		slices.Concat(compare(FromHost), packed(FromHost), compare(FromMirror), packed(FromMirror), packed(FromMirror)),
		slices.Concat(packed(FromMirror), compare(FromHost), script(stepReliable, append(wire.Comparison{Salt: 1}.Head(wire.KindCompare), 1))),
		script(stepReliable, wire.KindSync.With(wire.HoldsState), append(wire.Comparison{Salt: 1}.Head(wire.KindHashes), 0x80)),
		slices.Concat(script(stepReliable, bare(wire.KindPause)), snapshot(FromHandover), script(stepReliable, wire.Control(wire.KindMove, wire.HostChange{Epoch: heir})), second),
		slices.Concat(script(stepReliable, wire.Control(wire.KindMove, wire.HostChange{Epoch: heir.Next(9)})), second, second, second),
		slices.Concat(script(stepReliable, bare(wire.KindPaused)), script(stepHostLeaves, nil), second),
	} {
		f.Add(steps)
	}
}

func (r *trio) expectHello(from, to int) {
	before := r.heard[to]
	if err := trioHello.RaiseToOthers(r.peers[from].Session, nil); err != nil {
		r.Fatal(err)
	}
	if r.run(2); r.heard[to] != before+1 {
		r.Fatalf("peer %d did not hear peer %d: %v", to+1, from+1, r.peers[to].Err())
	}
}

func FuzzMessagesFromAMember(f *testing.F) {
	addScripts(f, true)
	f.Fuzz(func(t *testing.T, steps []byte) {
		r := newTrio(t, 3)
		if hostLeft := r.perform(r.peers[2], steps); !hostLeft {
			r.expectHello(0, 1)
			r.expectHello(1, 0)
		}
	})
}

func FuzzMessagesFromAHost(f *testing.F) {
	addScripts(f, false)
	f.Fuzz(func(t *testing.T, steps []byte) {
		r := newTrio(t, 3)
		r.perform(r.peers[0], steps)
		for _, client := range r.peers[1:] {
			if _, listed := client.Peer(client.ID()); !listed {
				t.Errorf("peer %d is missing from its own roster", client.ID())
			}
			client.BeginClose()
		}
		for end := r.now.Add(2 * time.Minute); !r.peers[1].Stopped() || !r.peers[2].Stopped(); r.run(1) {
			if r.now.After(end) {
				t.Fatal("a client cannot leave")
			}
		}
	})
}

// FuzzHandshakePayloads covers the greeting, the request and the welcome, which only come before a peer has joined.
func FuzzHandshakePayloads(f *testing.F) {
	first := wire.Epoch(0).Next(1)
	f.Add(wire.Marshal(wire.Greeting{Message: 1, PeerQueue: leastQueue}), wire.Marshal(wire.Request{Name: "Bo", Session: 1, Epoch: first, LastID: 9}), wire.Marshal(wire.Welcome{
		You: 2, Host: 1, Epoch: first, Via: "relay", Rules: wire.Rules{Players: 2, Migrate: true}, Members: []wire.Entry{{ID: 1}, {ID: 2, CanHost: true}},
	}))
	f.Add([]byte{}, wire.Marshal(wire.Request{Tool: true}), []byte{})
	f.Add([]byte{}, wire.Marshal(wire.Request{Session: wire.NotASession, MergeID: 7, Claim: &wire.Claim{Epoch: first.Next(2), Players: 9}}), []byte{})
	f.Fuzz(func(t *testing.T, greeted, request, welcomed []byte) {
		r := newTrio(t, 2)
		r.add()
		host, joiner := r.peers[0].core, r.peers[2].core
		if len(greeted) > 0 && len(greeted) < 900 {
			host.door.acceptor = handshake.NewAcceptor(handshake.AcceptConfig{Static: host.env.cfg.Identity.static, Greeting: greeted, MaxPending: 4, Random: r.random}, r.now)
		}
		if len(request) > 0 && len(request) < 900 {
			joiner.client.dials.all[0].dialer = handshake.NewDialer(handshake.DialConfig{Static: joiner.env.cfg.Identity.static, Request: request, Targets: 1, Random: r.random}, r.now)
		}
		r.watch = func([]byte) {
			if d := joiner.client.dials.all; len(welcomed) > 0 && len(d) > 0 && d[0].link != nil && d[0].link.state == linkDialed {
				d[0].link.state = linkOpen
				joiner.take(d[0].link, append([]byte{byte(wire.KindWelcome)}, welcomed...), nil, arrival{reliable: true})
			}
		}
		r.run(10)
		r.expectHello(0, 1)
	})
}

// FuzzDatagrams puts a stranger's datagram, or a changed copy of a true one, into a join at any point.
func FuzzDatagrams(f *testing.F) {
	for at := range uint8(8) {
		f.Add(at, []byte{0, 0, 0, 0, 0, 0, 0, 0, 0, 1}, true)
	}
	for _, first := range []byte{0x40, 0x42, 0x44, wire.RelayChallenge, wire.Knock, wire.FirstEncrypted} {
		f.Add(uint8(1), append([]byte{first}, make([]byte, wire.RelayChallengeSize-1)...), false)
	}
	f.Fuzz(func(t *testing.T, at uint8, data []byte, mask bool) {
		r, seen := newTrio(t, 2), 0
		r.watch = func(datagram []byte) {
			seen++
			if seen != int(at%16)+1 {
				return
			}
			forged := data
			if mask {
				forged = append(bytes.Clone(datagram), data[min(len(data), len(datagram)):]...)
				for i := range min(len(data), len(datagram)) {
					forged[i] ^= data[i]
				}
			}
			for _, p := range r.peers {
				p.Receive(trioAddr(7), bytes.Clone(forged))
			}
		}
		r.add()
		r.run(15)
		r.expectHello(0, 1)
		r.expectHello(1, 0)
	})
}
