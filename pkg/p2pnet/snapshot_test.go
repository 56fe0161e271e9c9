package p2pnet_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

func saving(data []byte) p2pnet.Provider {
	return p2pnet.Provider{Save: func(p2pnet.Viewer) ([]byte, error) { return data, nil }}
}

// journal is state that grows by events, so that one lost or applied twice shows.
type journal struct{ text []byte }

func keepJournal(l *lab, p *peer, write p2pnet.Event[[]byte]) *journal {
	j := &journal{}
	must(l, write.On(p.Session, func(_ p2pnet.PeerID, data []byte) { j.text = append(j.text, data...) }))
	must(l, p.Provide("journal", p2pnet.Provider{
		Save: func(p2pnet.Viewer) ([]byte, error) { return j.text, nil },
		Load: func(data []byte, _ p2pnet.Source) error {
			j.text = bytes.Clone(data)
			return nil
		},
	}))
	return j
}

func TestSnapshotIsAPointInTheOrder(t *testing.T) {
	for seed := range uint64(8) {
		inLab(t, func(l *lab) {
			write := p2pnet.NewEvent[[]byte]("write")
			if seed%2 == 0 {
				write = p2pnet.NewEvent[[]byte]("write", p2pnet.InSnapshot)
			}
			link := netsim.Link{Delay: 30 * time.Millisecond, Loss: 0.15, Seed: 10 * seed}
			host := l.host(p2pnet.Config{})
			want, written, writing := keepJournal(l, host, write), 0, true
			scribble := func(p *peer) {
				if writing {
					must(l, write.RaiseToAll(p.Session, fmt.Appendf(nil, "%d ", written)))
					written++
				}
			}
			host.OnUpdate(func() { scribble(host) })
			host.OnJoin(func(p2pnet.Peer) { scribble(host) })
			var journals []*journal
			for range 3 {
				link.Seed++
				joiner := l.join(host, link, p2pnet.Config{})
				journals = append(journals, keepJournal(l, joiner, write))
				scribble(joiner)
				joiner.OnUpdate(func() { scribble(joiner) })
			}
			l.run(2 * time.Second)
			writing = false
			l.run(5 * time.Second)
			entries := func(j *journal) []string { return slices.Sorted(strings.FieldsSeq(string(j.text))) }
			for i, j := range journals {
				if got := entries(j); len(got) != written || !slices.Equal(got, entries(want)) {
					l.Fatalf("seed %d: joiner %d has %d of %d entries", seed, i, len(got), written)
				}
			}
		})
	}
}

func TestInSnapshotEventsAreWithheldUntilTheSnapshot(t *testing.T) {
	inLab(t, func(l *lab) {
		host := l.host(p2pnet.Config{})
		joiner := l.join(host, lan, p2pnet.Config{ManualSync: true})
		state := p2pnet.NewEvent[string]("state", p2pnet.InSnapshot)
		must(l, state.On(joiner.Session, func(_ p2pnet.PeerID, text string) { joiner.note("%s", text) }))
		joiner.OnSync(func(*p2pnet.Snapshot, error) { joiner.note("synced") })
		must(l, host.Provide("noisy", p2pnet.Provider{Save: func(p2pnet.Viewer) ([]byte, error) {
			return nil, state.RaiseToOthers(host.Session, "during")
		}}))
		must(l, state.RaiseToOthers(host.Session, "before"))
		l.run(time.Second)
		l.expect(joiner, "join 1")
		joiner.Sync()
		l.run(time.Second)
		l.expect(joiner, "synced", "during")
	})
}

func TestFailingAndUnknownProvidersHarmNoOthers(t *testing.T) {
	inLab(t, func(l *lab) {
		host := l.host(p2pnet.Config{})
		must(l, host.Provide("unsaved", p2pnet.Provider{Save: func(p2pnet.Viewer) ([]byte, error) { return nil, errors.New("disk on fire") }}))
		for _, name := range []string{"unknown", "unloaded", "good"} {
			must(l, host.Provide(name, saving([]byte(name))))
		}
		joiner := l.join(host, lan, p2pnet.Config{})
		for _, name := range []string{"unsaved", "unloaded", "good", "absent"} {
			must(l, joiner.Provide(name, p2pnet.Provider{Load: func(data []byte, _ p2pnet.Source) error {
				if name == "unloaded" {
					panic("another build's data")
				}
				joiner.note("loaded %s", data)
				return nil
			}}))
		}
		joiner.OnSync(func(s *p2pnet.Snapshot, err error) { joiner.note("%d sections: %v", len(s.Sections), err) })
		l.run(time.Second)
		l.expect(joiner, "join 1", "loaded good",
			"4 sections: provider \"unsaved\": disk on fire\nprovider \"unloaded\": panic: another build's data")
	})
}

func TestUnreadyHostIsAskedSixTimes(t *testing.T) {
	inLab(t, func(l *lab) {
		host, asked := l.host(p2pnet.Config{}), 0
		must(l, host.Provide("level", p2pnet.Provider{Ready: func() bool {
			asked++
			return asked > 8
		}}))
		joiner := l.join(host, lan, p2pnet.Config{})
		var result error
		joiner.OnSync(func(_ *p2pnet.Snapshot, err error) { result = err })
		l.run(time.Minute)
		if asked != 6 || !errors.Is(result, p2pnet.ErrNotReady) || !strings.Contains(result.Error(), `"level"`) || joiner.Synced() {
			l.Fatalf("asked %d times: %v", asked, result)
		}
		joiner.Sync()
		l.run(2 * time.Second)
		if asked != 9 || result != nil || !joiner.Synced() {
			l.Fatalf("asked %d times: %v", asked, result)
		}
	})
}

func TestLargeSnapshotsCrossANarrowLinkTwoAtATime(t *testing.T) {
	inLab(t, func(l *lab) {
		state := sessiontest.Noise(9, 256<<10)
		host := l.host(p2pnet.Config{})
		must(l, host.Provide("map", saving(state)))
		var joiners []*peer
		for range 4 {
			joiner := l.join(host, netsim.Link{Delay: 10 * time.Millisecond, MTU: 1200, Rate: 1e6}, p2pnet.Config{})
			joiner.OnSync(func(s *p2pnet.Snapshot, err error) {
				if section, _ := s.Section("map"); err != nil || !bytes.Equal(section.Data, state) {
					l.Errorf("got %d bytes, %v", len(section.Data), err)
				}
			})
			joiners = append(joiners, joiner)
		}
		most := 0
		l.until("all are synced", time.Minute, func() bool {
			underWay := 0
			for _, joiner := range joiners {
				if got, total := joiner.SyncProgress(); got < total {
					underWay++
				}
			}
			most = max(most, underWay)
			return !slices.ContainsFunc(joiners, func(p *peer) bool { return !p.Synced() })
		})
		if most != 2 {
			l.Fatalf("%d were in flight at once", most)
		}
	})
}

func TestSnapshotOverEitherLimitFails(t *testing.T) {
	small := p2pnet.Config{Limits: p2pnet.Limits{Snapshot: 1000}}
	for _, configs := range [][2]p2pnet.Config{{small, {}}, {{}, small}} {
		inLab(t, func(l *lab) {
			host := l.host(configs[0])
			must(l, host.Provide("map", saving(make([]byte, 1000))))
			joiner := l.join(host, lan, configs[1])
			var result error
			joiner.OnSync(func(_ *p2pnet.Snapshot, err error) { result = err })
			if l.run(time.Second); !errors.Is(result, p2pnet.ErrTooLarge) || joiner.Err() != nil {
				l.Fatalf("got %v; the session: %v", result, joiner.Err())
			}
		})
	}
}

func TestOnlyAGrantedToolSeesHiddenState(t *testing.T) {
	for access, want := range map[p2pnet.ToolAccess]string{p2pnet.ToolsAsPlayers: "false", p2pnet.ToolsFull: "true"} {
		inLab(t, func(l *lab) {
			host := l.host(p2pnet.Config{Tools: access})
			must(l, host.Provide("secrets", p2pnet.Provider{Save: func(v p2pnet.Viewer) ([]byte, error) {
				host.note("%d %t", v.Peer, v.Full)
				return nil, nil
			}}))
			l.join(host, lan, p2pnet.Config{})
			l.run(time.Second)
			l.join(host, lan, p2pnet.Config{Tool: true})
			l.run(time.Second)
			l.expect(host, "join 2", "2 false", "3 "+want)
		})
	}
}

func TestSnapshotFileIsWholeOrRefusedWithTheCause(t *testing.T) {
	path := filepath.Join(t.TempDir(), "save")
	saved := &p2pnet.Snapshot{Sections: []p2pnet.Section{{Name: "score", Data: []byte("42\n")}, {Name: "broken", Err: errors.New("why")}}}
	must(t, saved.WriteFile(path))
	read, err := p2pnet.ReadSnapshotFile(path)
	must(t, err)
	if got := fmt.Sprintf("%s %q %v", read.Sections[0].Name, read.Sections[0].Data, read.Sections[1].Err); got != `score "42\n" why` {
		t.Fatalf("read back %s", got)
	}
	whole, err := os.ReadFile(path)
	must(t, err)

	// A failed write leaves the old file, and nothing beside it.
	if err := (&p2pnet.Snapshot{Sections: []p2pnet.Section{{}}}).WriteFile(path); err == nil {
		t.Fatal("a section without a name was written")
	}
	kept, _ := os.ReadFile(path)
	if files, _ := os.ReadDir(filepath.Dir(path)); len(files) != 1 || !bytes.Equal(kept, whole) {
		t.Fatalf("left %v", files)
	}

	refuse := func(data []byte, cause string) {
		t.Helper()
		must(t, os.WriteFile(path, data, 0o600))
		if _, err := p2pnet.ReadSnapshotFile(path); !errors.Is(err, p2pnet.ErrBadSnapshot) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want %q", data, err, cause)
		}
	}
	refuse(nil, "empty")
	refuse([]byte(`{"objects": []}`), "not a snapshot")
	refuse(bytes.ReplaceAll(whole, []byte("\r\n"), []byte("\n")), "as text")
	refuse(append(slices.Clone(whole), 0), "follow its end")
	refuse(slices.Concat(whole[:12], []byte{0, 2}, whole[14:]), "version 2")
	for i := 1; i < len(whole); i++ {
		refuse(whole[:i], "cut short")
		refuse(slices.Concat(whole[:i], []byte{whole[i] ^ 0x10}, whole[i+1:]), "")
	}
}
