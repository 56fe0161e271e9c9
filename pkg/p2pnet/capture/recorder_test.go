package capture_test

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/capture"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

// chunksOf unpacks a whole file by the specification alone.
func chunksOf(file []byte) (chunks []capturefile.Chunk) {
	const preamble, head, sum = 10, 21, 4
	for rest := file[preamble:]; len(rest) > 0; {
		end := head + binary.BigEndian.Uint32(rest[9:])
		chunks = append(chunks, capturefile.Chunk{
			Kind: capturefile.ChunkKind(rest[0]), Time: time.Duration(binary.BigEndian.Uint64(rest[1:])) * time.Millisecond,
			Body: must(io.ReadAll(flate.NewReader(bytes.NewReader(rest[head:end])))),
		})
		rest = rest[end+sum:]
	}
	return chunks
}

func unpacked(path string) (all []byte) {
	for _, c := range chunksOf(must(os.ReadFile(path))) {
		all = append(all, c.Body...)
	}
	return all
}

func TestACaptureHoldsNoSecretOrAddress(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		identityFile := filepath.Join(t.TempDir(), "key")
		config := p2pnet.Config{Password: "the password", Migrate: true}
		var recordings []*recording
		start := func(p *player) *player {
			path := tempFile(t)
			r.Check(p.Provide("vault", p2pnet.Provider{Save: func(p2pnet.Viewer) ([]byte, error) { return []byte("the game's own state"), nil }}))
			recorder := must(capture.Start(p.Session, p.world, capture.Config{Path: path, Omit: []string{"login", "vault"}}))
			recordings = append(recordings, &recording{player: p, path: path, recorder: recorder})
			return p
		}
		host := start(hostGame(r, config))
		config.Identity, config.Payload = must(p2pnet.LoadIdentity(identityFile)), "the join payload"
		bo := start(newPlayer(r, must(r.Join(host.Peer, netsim.Link{}, config))))
		config.Identity = p2pnet.Identity{}
		cy := start(joinGame(r, host, badLink, config))
		for name, text := range map[string]string{
			"p2pnet.relay.offer": "the relay's token", "p2pnet.voicechat.frame": "the spoken words", "login": "the game's own event", "note": "the proof of reading",
		} {
			r.Check(p2pnet.NewEvent[string](name).RaiseToAll(host.Session, text))
		}
		dice := rand.New(rand.NewPCG(1, 2))
		play(r, dice, 3*time.Second, host, bo, cy)
		r.Check(r.Leave(host.Peer))
		play(r, dice, 3*time.Second, bo, cy)
		r.Crash(bo.Peer)
		r.Until("the last player gives up", func() bool { return cy.Err() != nil })
		r.Step()

		key := bytes.TrimSpace(must(os.ReadFile(identityFile)))[len("p2pnet-identity-1:"):]
		var rawKey []byte
		must(fmt.Sscanf(string(key), "%x", &rawKey))
		secrets := []string{"the password", "the join payload", "the relay's token", "the spoken words", "the game's own", string(key), string(rawKey)}
		for _, c := range recordings {
			addr := netip.MustParseAddrPort(c.Conn.LocalAddr().String())
			secrets = append(secrets, addr.Addr().String(), string(must(addr.MarshalBinary())), string(binary.BigEndian.AppendUint16(addr.Addr().AsSlice(), addr.Port())))
		}
		for _, c := range recordings {
			r.Check(c.recorder.Close())
			content := unpacked(c.path)
			if !bytes.Contains(content, []byte("the proof of reading")) {
				t.Errorf("peer %d's capture lacks an ordinary event", c.ID())
			}
			for _, secret := range secrets {
				if bytes.Contains(content, []byte(secret)) {
					t.Errorf("peer %d's capture has %q", c.ID(), secret)
				}
			}
		}
	})
}

func TestVoiceIsRecordedOnlyIfAskedAndAlwaysCounted(t *testing.T) {
	for _, voice := range []bool{false, true} {
		sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
			host, path := hostGame(r, p2pnet.Config{}), tempFile(t)
			bo := joinGame(r, host, netsim.Link{}, p2pnet.Config{})
			frames := p2pnet.NewEvent[[]byte]("p2pnet.voicechat.frame", p2pnet.Unreliable, p2pnet.Background)
			r.Check(frames.On(host.Session, func(p2pnet.PeerID, []byte) {}))
			recorder := must(capture.Start(host.Session, host.world, capture.Config{Path: path, Voice: voice}))
			for range 100 {
				r.Check(frames.RaiseToOthers(bo.Session, make([]byte, 160)))
				r.Step()
			}
			r.Step()
			r.Check(recorder.Close())
			var counted uint64
			r.Check(open(t, path).Walk(capturefile.Visitor{Traffic: func(_ time.Duration, rows []capturefile.Traffic) {
				for _, row := range rows {
					if row.Kind == capturefile.KindVoice {
						counted += row.Count
					}
				}
			}}))
			if got, want := len(eventsIn(t, path)), map[bool]int{true: 100}[voice]; got != want || counted != 100 {
				t.Errorf("with Voice %v, %d frames are recorded and %d counted", voice, got, counted)
			}
		})
	}
}

// numbers checks that a capture has each number that the test has raised, from some point on, and returns the first.
func numbers(t *testing.T, path string, last int) (first int) {
	t.Helper()
	events := eventsIn(t, path)
	first = last + 1 - len(events)
	for i, e := range events {
		if got := int(binary.BigEndian.Uint32(e.Data)); got != first+i {
			t.Fatalf("event %d is %d, want %d", i, got, first+i)
		}
	}
	return first
}

func raiseNumber(r *sessiontest.Rig, p *player, n, padding int) {
	r.Check(p2pnet.NewEvent[[]byte]("number").RaiseToAll(p.Session, append(binary.BigEndian.AppendUint32(nil, uint32(n)), make([]byte, padding)...)))
}

func TestSaveHasTheLastTwoMinutes(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		r.Frame = 100 * time.Millisecond
		host, path := hostGame(r, p2pnet.Config{}), tempFile(t)
		joinGame(r, host, badLink, p2pnet.Config{Name: "bo"})
		recorder := must(capture.Start(host.Session, host.world, capture.Config{}))
		for n := range 6000 {
			raiseNumber(r, host, n, 0)
			r.Step()
			if n%1111 != 1110 {
				continue
			}
			r.Check(recorder.Save(path))
			file, kept := open(t, path), n+1-numbers(t, path, n)
			if kept < min(n, 1200) || file.Duration > 3*time.Minute || !file.Complete {
				t.Fatalf("after %d events, %d are kept, in %v", n, kept, file.Duration)
			}
		}
		samples := 0
		r.Check(open(t, path).Walk(capturefile.Visitor{Links: func(_ time.Duration, links []p2pnet.Stats) {
			if len(links) == 1 && links[0].Name == "bo" && links[0].RTT > 50*time.Millisecond && links[0].PacketsLost > 0 {
				samples++
			}
		}}))
		if seconds := int(open(t, path).Duration.Seconds()); samples < seconds-1 {
			t.Errorf("%d samples of the link in %d s", samples, seconds)
		}
	})
}

func TestAFloodStaysWithinTheMemory(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		const memory, last = 256 << 10, 4999
		host, whole, recent := hostGame(r, p2pnet.Config{}), tempFile(t), tempFile(t)
		recorder := must(capture.Start(host.Session, host.world, capture.Config{Path: whole, Memory: memory}))
		n := 0
		host.OnUpdate(func() { // so there is always an event that it has yet to handle
			raiseNumber(r, host, n, 1000)
			n++
		})
		for n <= last {
			r.Step()
		}
		r.Check(errors.Join(recorder.Close(), recorder.Save(recent)))
		if size := len(unpacked(recent)); size > memory || size < memory/2 || numbers(t, recent, last) == 0 || numbers(t, whole, last) != 0 {
			t.Errorf("%d bytes are kept", size)
		}
	})
}

func TestEventsThatDoNotFitAreCounted(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		host, path := hostGame(r, p2pnet.Config{}), tempFile(t)
		recorder := must(capture.Start(host.Session, host.world, capture.Config{Path: path, Memory: 64 << 10}))
		for n := range 200 {
			raiseNumber(r, host, n, 1000)
		}
		r.Step()
		r.Check(recorder.Close())
		dropped := 0
		r.Check(open(t, path).Walk(capturefile.Visitor{Notice: func(n capturefile.Notice) { dropped += n.Count }}))
		if kept := len(eventsIn(t, path)); dropped == 0 || kept+dropped != 200 {
			t.Errorf("%d are kept, and %d said to be dropped", kept, dropped)
		}
	})
}

// Each state must hold exactly the events before it, wherever in the frame the game raises them.
func TestAStateAgreesWithTheEventsBeforeIt(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		host := hostGame(r, p2pnet.Config{})
		tally(r, host)
		host.OnUpdate(func() { r.Check(chat.RaiseToAll(host.Session, "tick")) })
		c := record(t, host)
		r.For(35 * time.Second)
		c.end(r)
		events, states := 0, 0
		cursor := open(t, c.path).SeekStart()
		for e, err := cursor.Next(); err == nil; e, err = cursor.Next() {
			if e.Kind == capturefile.MessageEntry {
				events++
			} else if e.State != nil {
				states++
				if count, _ := e.State.Section("tally"); string(count) != strconv.Itoa(events) {
					t.Errorf("a state counts %s after %d events", count, events)
				}
			}
		}
		if states != 4 {
			t.Errorf("%d states in 35 s", states)
		}
	})
}

func TestTheRosterIsRecorded(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		host := hostGame(r, p2pnet.Config{Name: "ada"})
		c := record(t, host)
		bo := joinGame(r, host, netsim.Link{}, p2pnet.Config{Name: "bo"})
		bo.Conn.SetLink(sessiontest.Blackout)
		r.For(5 * time.Second)
		bo.Conn.SetLink(netsim.Link{})
		r.For(3 * time.Second)
		r.Check(host.Kick(bo.ID(), "cheating"))
		r.For(time.Second)
		r.Check(r.Leave(host.Peer))
		r.Step()
		r.Check(c.recorder.Close())
		var got []string
		r.Check(open(t, c.path).Walk(capturefile.Visitor{Notice: func(n capturefile.Notice) {
			if n.Kind != capturefile.PathChanged {
				got = append(got, n.Peer.Name+" "+string(n.Kind)+n.Message)
			}
		}}))
		if want := []string{"ada joined", "ada host", "bo joined", "bo away", "bo back", "bo leftcheating", "ada ended"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestStartRefusesWhatItCannotDo(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		host, other := hostGame(r, p2pnet.Config{}), hostGame(r, p2pnet.Config{})
		if _, err := capture.Start(host.Session, host.world, capture.Config{Path: filepath.Join(t.TempDir(), "no", "such")}); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("a missing folder gives %v", err)
		}
		_, foreign := capture.Start(host.Session, other.world, capture.Config{})
		_, tiny := capture.Start(host.Session, host.world, capture.Config{Memory: 1})
		first := must(capture.Start(host.Session, host.world, capture.Config{}))
		_, second := capture.Start(host.Session, host.world, capture.Config{})
		for _, err := range []error{foreign, tiny, second} {
			if !errors.Is(err, p2pnet.ErrBadConfig) {
				t.Errorf("got %v", err)
			}
		}
		r.Check(first.Close())
		r.Check(must(capture.Start(host.Session, nil, capture.Config{})).Close())
	})
}
