package p2pnet_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

var migrating = p2pnet.Config{Migrate: true}

// follow waits until the peers have all taken host's snapshot.
func (l *lab) follow(host *peer, within time.Duration, peers ...*peer) {
	l.Helper()
	l.until(fmt.Sprint("all follow peer ", host.ID()), within, func() bool {
		return host.IsHost() && !slices.ContainsFunc(peers, func(p *peer) bool { return p.HostID() != host.ID() || !p.Synced() })
	})
}

// vault is a provider with an open and a hidden part.
type vault struct {
	open, hidden byte
	from         p2pnet.Source
}

func keepVault(l *lab, p *peer, mirror time.Duration) *vault {
	v := &vault{}
	must(l, p.Provide("vault", p2pnet.Provider{
		Mirror: mirror,
		Save: func(viewer p2pnet.Viewer) ([]byte, error) {
			if viewer.Full {
				return []byte{v.open, v.hidden}, nil
			}
			return []byte{v.open, 0}, nil
		},
		Load: func(data []byte, from p2pnet.Source) error {
			*v = vault{data[0], data[1], from}
			return nil
		},
	}))
	return v
}

// vaultParty is four players whose host's vault holds 1 and 2.
func vaultParty(l *lab, cfg p2pnet.Config, mirror time.Duration) (p []*peer, vaults []*vault) {
	p = []*peer{l.host(cfg)}
	vaults = []*vault{keepVault(l, p[0], mirror)}
	vaults[0].open, vaults[0].hidden = 1, 2
	for range 3 {
		joiner := l.join(p[0], lan, p2pnet.Config{Password: cfg.Password, Game: cfg.Game})
		p, vaults = append(p, joiner), append(vaults, keepVault(l, joiner, mirror))
	}
	l.follow(p[0], time.Second, p...)
	return p, vaults
}

func (l *lab) expectVault(got *vault, want vault) {
	l.Helper()
	if *got != want {
		l.Errorf("the vault holds %+v, want %+v", *got, want)
	}
}

func TestMajorityElectsAHostAfterEachCrash(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(migrating, 3, lan)
		l.crash(p[0])
		l.run(6 * time.Second)
		for _, survivor := range p[1:] {
			l.expect(survivor, "away 1", "host 2", "leave 1 timeout")
		}
		l.crash(p[1])
		l.run(6 * time.Second)
		for _, survivor := range p[2:] {
			l.expect(survivor, "away 2", "host 3", "leave 2 timeout")
		}
		if newcomer := l.join(p[2], lan, p2pnet.Config{}); newcomer.ID() != 5 || p[3].Code() != p[2].Code() {
			l.Fatalf("newcomer is peer %d; the codes are %s and %s", newcomer.ID(), p[3].Code(), p[2].Code())
		}
	})
}

func TestSessionIsTheSameAfterEitherChangeOfHost(t *testing.T) {
	for name, change := range map[string]struct {
		cause  func(*lab, *peer)
		within time.Duration
		heirs  vault
	}{
		"handover": {func(l *lab, p *peer) { must(l, l.quit(p)) }, 300 * time.Millisecond, vault{1, 2, p2pnet.FromHandover}},
		"crash":    {(*lab).crash, 6 * time.Second, vault{1, 0, p2pnet.FromHost}},
	} {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(l *lab) {
				p, vaults := vaultParty(l, p2pnet.Config{Migrate: true, Password: "pw", Game: "demo"}, 0)
				began, reading, roster := time.Now(), p[0].Now(), p[0].Peers()
				if line := p[3].Succession(); !slices.Equal(line, []p2pnet.PeerID{2, 3, 4}) {
					l.Errorf("the succession is %v", line)
				}
				change.cause(l, p[0])
				l.follow(p[1], change.within, p[2:]...)
				l.expectVault(vaults[1], change.heirs)
				l.expectVault(vaults[3], vault{1, 0, p2pnet.FromHost})
				for _, survivor := range p[1:] {
					if drift := survivor.Now() - reading - time.Since(began); drift.Abs() > 5*time.Millisecond || !slices.Equal(survivor.Peers(), roster[1:]) {
						l.Errorf("peer %d: its clock is off by %v, and its roster is %v", survivor.ID(), drift, survivor.Peers())
					}
				}
				for want, cfg := range map[p2pnet.Refusal]p2pnet.Config{p2pnet.RefusedPassword: {Password: "guess", Game: "demo"}, p2pnet.RefusedGame: {Password: "pw"}} {
					if _, err := l.tryJoin(p[1].Code(), l.socket(lan), cfg); refusalOf(err) != want {
						l.Errorf("got %v, want the refusal %q", err, want)
					}
				}
				if newcomer := l.join(p[3], lan, p2pnet.Config{Password: "pw", Game: "demo"}); newcomer.ID() != 5 {
					l.Errorf("the newcomer is peer %d", newcomer.ID())
				}
			})
		})
	}
}

func TestMirrorCarriesHiddenStateThroughACrash(t *testing.T) {
	inLab(t, func(l *lab) {
		p, vaults := vaultParty(l, migrating, time.Second)
		vaults[0].hidden = 3
		l.run(1100 * time.Millisecond)
		vaults[0].hidden = 4
		l.crash(p[0])
		l.follow(p[1], 6*time.Second, p[2:]...)
		l.expectVault(vaults[1], vault{1, 3, p2pnet.FromMirror})
		l.expectVault(vaults[2], vault{1, 0, p2pnet.FromHost})
	})
}

func TestRestoreRenewsTheMirror(t *testing.T) {
	inLab(t, func(l *lab) {
		p, vaults := vaultParty(l, migrating, time.Minute)
		vaults[0].hidden = 7
		saved := p[0].Snapshot()
		l.run(time.Second)
		must(l, p[0].Restore(saved))
		l.run(time.Second)
		l.crash(p[0])
		l.follow(p[1], 10*time.Second, p[1:]...)
		l.expectVault(vaults[1], vault{1, 7, p2pnet.FromMirror})
	})
}

func TestFormerHeirForgetsItsMirror(t *testing.T) {
	inLab(t, func(l *lab) {
		p, vaults := vaultParty(l, migrating, time.Second)
		p[1].conn.SetLink(blackout)
		l.run(4 * time.Second) // peer 3 gets the mirror meanwhile
		p[1].conn.SetLink(lan)
		l.run(2 * time.Second)
		l.join(p[0], lan, p2pnet.Config{}) // for a majority
		l.run(time.Second)
		l.crash(p[1])
		l.crash(p[0])
		l.follow(p[2], 10*time.Second, p[3])
		l.expectVault(vaults[2], vault{1, 0, p2pnet.FromHost})
	})
}

func TestPlayerWithoutTheStateIsPassedOver(t *testing.T) {
	inLab(t, func(l *lab) {
		host := l.host(migrating)
		keepVault(l, host, 0).open = 7
		var p []*peer
		var vaults []*vault
		for _, loading := range []bool{true, false, false} {
			p = append(p, l.join(host, lan, p2pnet.Config{ManualSync: loading}))
			vaults = append(vaults, keepVault(l, p[len(p)-1], 0))
		}
		l.run(time.Second)
		l.crash(host)
		p[0].Sync()
		l.follow(p[1], 8*time.Second, p...)
		l.expectVault(vaults[0], vault{open: 7})
	})
}

func TestMinorityNeverCrownsItself(t *testing.T) {
	for _, split := range []struct{ players, cutOff int }{{2, 1}, {3, 1}, {4, 2}} {
		t.Run(fmt.Sprint(split.cutOff, " of ", split.players), func(t *testing.T) {
			inLab(t, func(l *lab) {
				p := l.party(migrating, split.players-1, lan)
				minority := p[1 : 1+split.cutOff]
				l.cut(minority, append([]*peer{p[0]}, p[1+split.cutOff:]...))
				l.run(31 * time.Second)
				for _, alone := range minority {
					l.expect(alone, "away 1", "disconnect timeout")
				}
			})
		})
	}
}

func TestPlayerCutOffFromTheHostAloneWinsNobodyOver(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(migrating, 2, lan)
		l.cut(p[:1], p[2:])
		l.run(20 * time.Second)
		l.net.Tap(nil)
		l.run(time.Second)
		l.expect(p[1], "away 3", "back 3")
		l.expect(p[2], "away 1", "back 1")
	})
}

func TestDeadHeirIsPassedOver(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(migrating, 4, lan)
		l.crash(p[0])
		l.crash(p[1])
		l.follow(p[2], 8*time.Second, p[3:]...)
		l.run(31 * time.Second)
		l.expect(p[4], "away 1", "host 3", "leave 1 timeout", "away 2", "leave 2 timeout")
	})
}

func TestStalledHeirIsPassedOver(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(migrating, 3, lan)
		p[1].stalled = true
		l.crash(p[0])
		l.follow(p[2], 15*time.Second, p[3])
		p[1].stalled = false
		l.follow(p[2], time.Second, p[1])
		l.expect(p[1], "away 1", "host 3", "leave 1 timeout")
	})
}

func TestPeersThatDisagreeOnWhoIsAwayStillElect(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(migrating, 3, lan)
		p[1].conn.SetLink(blackout)
		l.run(4 * time.Second)
		l.crash(p[0])
		p[1].conn.SetLink(lan)
		l.follow(p[1], 8*time.Second, p[2:]...)
	})
}

func TestPlayerWhoMissedTheChangeFindsTheNewHost(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(migrating, 4, lan)
		p[4].conn.SetLink(blackout)
		l.crash(p[0])
		l.follow(p[1], 6*time.Second, p[2], p[3])
		must(l, chat.RaiseToOthers(p[2].Session, "goodbye"))
		must(l, l.quit(p[2]))
		l.run(8 * time.Second)
		p[4].conn.SetLink(lan)
		l.follow(p[1], 10*time.Second, p[4])
		l.expect(p[4], "away 1", "host 2", "leave 1 timeout", "3: goodbye", "leave 3 left")
	})
}

func TestOldHostThatComesBackIsDeposed(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(migrating, 3, lan)
		p[0].conn.SetLink(blackout)
		l.follow(p[1], 6*time.Second, p[2:]...)
		must(l, chat.RaiseToOthers(p[0].Session, "I am still the host"))
		l.run(10 * time.Second)
		p[0].conn.SetLink(netsim.Link{})
		l.run(time.Second)
		if last := p[0].log[len(p[0].log)-1]; last != "disconnect replaced" {
			l.Errorf("the old host was told %q", p[0].log)
		}
		for _, survivor := range p[1:] {
			l.expect(survivor, "away 1", "host 2", "leave 1 timeout")
		}
	})
}

func TestDeposedHostSendsItsLastFollowerOn(t *testing.T) {
	inLab(t, func(l *lab) {
		p := l.party(migrating, 4, lan)
		l.cut([]*peer{p[0], p[4]}, p[1:4])
		l.follow(p[1], 6*time.Second, p[2], p[3])
		l.net.Tap(nil)
		l.follow(p[1], 2*time.Second, p[4])
	})
}
