package p2pnet_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

const terrainSize = 400_000

// terrain is state that does not compress, and that events change a byte at a time. One lost or applied twice shows.
type terrain struct {
	data []byte
	from p2pnet.Source
}

var dig = p2pnet.NewEvent[int]("dig", p2pnet.InSnapshot)

// keepTerrain fills in the provider's Save and Load. With have, it also says what it has.
func keepTerrain(l *lab, p *peer, provider p2pnet.Provider, have bool) *terrain {
	t := &terrain{}
	if p.IsHost() {
		t.data = sessiontest.Noise(1, terrainSize)
	}
	provider.Save = func(p2pnet.Viewer) ([]byte, error) { return t.data, nil }
	provider.Load = func(data []byte, from p2pnet.Source) error {
		t.data, t.from = data, from
		return nil
	}
	if have {
		provider.Have = func() []byte { return t.data }
	}
	must(l, p.Provide("terrain", provider))
	must(l, dig.On(p.Session, func(_ p2pnet.PeerID, at int) { t.data[at*7919%terrainSize]++ }))
	return t
}

func terrainParty(l *lab, cfg p2pnet.Config, link netsim.Link, provider p2pnet.Provider, have bool) (p []*peer, lands []*terrain) {
	p = []*peer{l.host(cfg)}
	lands = []*terrain{keepTerrain(l, p[0], provider, have)}
	for range 3 {
		link.Seed++
		joiner := l.join(p[0], link, cfg)
		p, lands = append(p, joiner), append(lands, keepTerrain(l, joiner, provider, have))
	}
	l.follow(p[0], time.Minute, p...)
	return p, lands
}

func (l *lab) expectSame(want *terrain, others ...*terrain) {
	l.Helper()
	l.until("all have the same terrain", 10*time.Second, func() bool {
		return len(want.data) == terrainSize && !slices.ContainsFunc(others, func(t *terrain) bool { return !bytes.Equal(t.data, want.data) })
	})
}

func (l *lab) expectTraffic(most int, play func()) {
	l.Helper()
	if sent := l.rig.Traffic(play); sent > most {
		l.Errorf("it took %d bytes, want at most %d", sent, most)
	}
}

func TestASnapshotIsCompressed(t *testing.T) {
	inLab(t, func(l *lab) {
		host, state := l.host(p2pnet.Config{}), bytes.Repeat([]byte("grass "), 100_000)
		must(l, host.Provide("map", saving(state)))
		l.expectTraffic(10_000, func() {
			joiner, got := l.join(host, lan, p2pnet.Config{}), p2pnet.Section{}
			joiner.OnSync(func(s *p2pnet.Snapshot, _ error) { got, _ = s.Section("map") })
			l.until("the snapshot", time.Second, func() bool { return bytes.Equal(got.Data, state) })
			if got, total := joiner.SyncProgress(); got != total || total < len(state) {
				l.Errorf("the progress is %d of %d", got, total)
			}
		})
	})
}

func TestAChangeOfHostSendsOnlyWhatDiffers(t *testing.T) {
	bad, err := netsim.ParseLink("bad")
	must(t, err)
	for _, link := range []netsim.Link{lan, bad} {
		for _, crash := range []bool{false, true} {
			for _, have := range []bool{false, true} {
				t.Run(fmt.Sprint("loss ", link.Loss, " crash ", crash, " have ", have), func(t *testing.T) {
					inLab(t, func(l *lab) {
						p, lands := terrainParty(l, migrating, link, p2pnet.Provider{}, have)
						digs := 20
						if have { // what was loaded is then of no use
							digs = 20_000
						}
						for i := range digs {
							must(l, dig.RaiseToAll(p[0].Session, i))
						}
						l.run(frame)
						l.expectSame(lands[0], lands...)
						remove := p[1].OnUpdate(func() { // these come before, during and after each comparison
							if p[1].IsHost() {
								digs++
								must(l, dig.RaiseToAll(p[1].Session, digs))
							}
						})
						most := terrainSize / 3
						if link.Loss > 0 { // the digs are then repeated, which brings a handover to 100-140 kB
							most = terrainSize / 2
						}
						l.expectTraffic(most, func() {
							if crash {
								l.crash(p[0])
							} else {
								must(l, l.quit(p[0]))
							}
							l.follow(p[1], 15*time.Second, p[2:]...)
						})
						remove()
						l.expectSame(lands[1], lands[2:]...)
					})
				})
			}
		}
	}
}

func TestAMergeSendsOnlyWhatDiffers(t *testing.T) {
	inLab(t, func(l *lab) {
		p, lands := terrainParty(l, p2pnet.Config{Migrate: true, Rejoin: true}, lan, p2pnet.Provider{}, false)
		l.isolate(p[0])
		l.follow(p[1], 10*time.Second, p[2:]...)
		must(l, dig.RaiseToAll(p[0].Session, 1))
		must(l, dig.RaiseToAll(p[1].Session, 2))
		l.expectTraffic(terrainSize/10, func() { l.follow(p[1], 30*time.Second, p[0]) })
		l.expectSame(lands[1], lands...)
	})
}

func TestAJoinerIsNotSentWhatItHas(t *testing.T) {
	older := sessiontest.Noise(1, terrainSize)
	older[5]++
	for name, c := range map[string]struct {
		cfg  p2pnet.Config
		have func() []byte
		most int
	}{
		"known":         {cfg: p2pnet.Config{Known: &p2pnet.Snapshot{Sections: []p2pnet.Section{{Name: "terrain", Data: older}}}}, most: 15_000},
		"have":          {have: func() []byte { return older }, most: 15_000},
		"manual":        {cfg: p2pnet.Config{ManualSync: true}, have: func() []byte { return older }, most: 15_000},
		"a wrong guess": {have: func() []byte { return sessiontest.Noise(2, terrainSize) }, most: terrainSize * 5 / 4},
		"a panic":       {have: func() []byte { panic("no level") }, most: terrainSize * 5 / 4},
	} {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(l *lab) {
				host := l.host(p2pnet.Config{})
				land := keepTerrain(l, host, p2pnet.Provider{}, false)
				l.expectTraffic(c.most, func() {
					joiner := l.join(host, lan, c.cfg)
					copied := keepTerrain(l, joiner, p2pnet.Provider{Have: c.have}, false)
					joiner.Sync()
					l.expectSame(land, copied)
				})
			})
		})
	}
}

func TestAJoinerThatStallsWhileItIsAskedStillGetsEverythingInOrder(t *testing.T) {
	inLab(t, func(l *lab) {
		host := l.host(p2pnet.Config{})
		land := keepTerrain(l, host, p2pnet.Provider{}, false)
		joiner := l.join(host, lan, p2pnet.Config{})
		copied := keepTerrain(l, joiner, p2pnet.Provider{Have: func() []byte { return sessiontest.Noise(1, terrainSize) }}, false)
		l.step()
		joiner.stalled = true
		for i := range 300 {
			must(l, dig.RaiseToAll(host.Session, i))
			l.step()
		}
		if got, total := joiner.SyncProgress(); got != total || total == 0 {
			l.Errorf("the host still waits: %d of %d bytes have come", got, total)
		}
		joiner.stalled = false
		l.expectSame(land, copied)
	})
}

func TestMirrorsSendOnlyWhatDiffers(t *testing.T) {
	inLab(t, func(l *lab) {
		p, lands := terrainParty(l, migrating, lan, p2pnet.Provider{Mirror: time.Second}, false)
		l.expectTraffic(terrainSize/5, func() {
			for i := range 10 {
				lands[0].data[i*1000]++ // no event says so
				l.run(1100 * time.Millisecond)
			}
		})
		l.crash(p[0])
		l.follow(p[1], 10*time.Second, p[2:]...)
		l.expectSame(lands[0], lands[1:]...)
	})
}

func TestEventsPassAMirrorAndAHandoverWinsOverIt(t *testing.T) {
	for _, lead := range []time.Duration{1100 * time.Millisecond, 2 * time.Second, 4 * time.Second} { // the mirror has begun, is half way, and is all but there
		inLab(t, func(l *lab) {
			p, lands := terrainParty(l, migrating, lan, p2pnet.Provider{Mirror: time.Second}, false)
			l.run(2 * time.Second)
			p[0].conn.SetLink(oneMegabit)
			lands[0].data = sessiontest.Noise(2, terrainSize)
			l.run(lead)
			p[1].log = nil
			must(l, chat.RaiseToOthers(p[0].Session, "past the mirror"))
			l.run(250 * time.Millisecond)
			l.expect(p[1], "1: past the mirror")
			lands[0].data[0]++
			l.rig.StartLeaving(p[0].node)
			l.follow(p[1], 20*time.Second, p[2:]...)
			if l.expectSame(lands[0], lands[1:]...); lands[1].from != p2pnet.FromHandover {
				l.Errorf("the heir loaded from source %d", lands[1].from)
			}
		})
	}
}
