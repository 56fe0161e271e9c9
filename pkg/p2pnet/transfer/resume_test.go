package transfer_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/transfer"
)

const resumeSize = 2_000_000

func TestTransferGoesOnThroughAChangeOfHost(t *testing.T) {
	for name, change := range map[string]func(*game){
		"handover": func(g *game) { g.Check(g.Leave(g.host.Peer)) },
		"crash":    func(g *game) { g.Crash(g.host.Peer) },
	} {
		t.Run(name, func(t *testing.T) {
			play(t, p2pnet.Config{Migrate: true}, func(t *testing.T, g *game) {
				// Whoever takes over, it sends one transfer, receives one and forwards one.
				ring, data := []*player{g.join(home), g.join(home + ",loss=2%"), g.join(home)}, content(resumeSize)
				var transfers []*transfer.Transfer
				for i, p := range ring {
					transfers = append(transfers, g.send(p, ring[(i+1)%3], data))
				}
				g.send(g.host, ring[0], content(20e6))
				g.halfway(transfers[0])
				change(g)
				for _, sent := range transfers {
					g.ends(sent, nil)
				}
				for _, p := range ring {
					g.last(p)
					got, err := os.ReadFile(filepath.Join(p.dir, "map.bin"))
					if err != nil || string(got) != string(data) || p.offers > 2 {
						t.Errorf("peer %d has %d bytes after %d offers: %v", p.ID(), len(got), p.offers, err)
					}
				}
			})
		})
	}
}

func TestTransferOutlastsAnOutage(t *testing.T) {
	play(t, p2pnet.Config{}, func(_ *testing.T, g *game) {
		bo, cy, data := g.join(home), g.join(home), content(resumeSize)
		sent := g.send(bo, cy, data)
		g.halfway(sent)
		cy.Conn.SetLink(sessiontest.Blackout)
		g.For(12 * time.Second)
		cy.Conn.SetLink(g.link(home))
		g.ends(sent, nil)
		g.saved(cy, data)
	})
}

// restart crashes a player, and brings it back with the same identity and folder.
func (g *game) restart(p *player, config p2pnet.Config) *player {
	g.t.Helper()
	g.Crash(p.Peer)
	back := g.joinAs(home, config)
	back.dir = p.dir
	return back
}

func (g *game) resumed(t *transfer.Transfer) {
	g.t.Helper()
	g.ends(t, nil)
	if t.Skipped() < resumeSize/2 || t.Skipped() == resumeSize {
		g.t.Errorf("%d of %d bytes were skipped", t.Skipped(), t.Size())
	}
}

func TestReceiverRestarts(t *testing.T) {
	play(t, p2pnet.Config{}, func(_ *testing.T, g *game) {
		config := p2pnet.Config{Identity: p2pnet.NewIdentity()}
		from, to, data := g.join(home), g.joinAs(home, config), content(resumeSize)
		g.For(time.Second)
		sent := g.send(from, to, data)
		g.halfway(sent)
		to = g.restart(to, config)
		g.resumed(sent)
		g.saved(to, data)
	})
}

func TestSenderRestarts(t *testing.T) {
	play(t, p2pnet.Config{}, func(_ *testing.T, g *game) {
		config := p2pnet.Config{Identity: p2pnet.NewIdentity()}
		from, to, data := g.joinAs(home, config), g.join(home), content(resumeSize)
		g.halfway(g.send(from, to, data))
		from = g.restart(from, config)
		g.ends(g.last(to), transfer.ErrInterrupted)
		g.For(time.Second)
		g.resumed(g.send(from, to, data))
		g.saved(to, data)
	})
}

// interrupt leaves half of the content in a new player's folder.
func (g *game) interrupt(data []byte) *player {
	g.t.Helper()
	from, to := g.join(home), g.join(home)
	sent := g.send(from, to, data)
	g.halfway(sent)
	g.Check(g.Leave(from.Peer))
	g.ends(sent, transfer.ErrInterrupted)
	g.ends(g.last(to), transfer.ErrInterrupted)
	return to
}

func TestAnotherSenderCompletesThePart(t *testing.T) {
	play(t, p2pnet.Config{}, func(t *testing.T, g *game) {
		data := content(resumeSize)
		to := g.interrupt(data)
		g.resumed(g.send(g.host, to, data))
		g.saved(to, data)
		if got := g.files(to); len(got) != 1 {
			t.Errorf("the folder has %v", got)
		}
	})
}

func TestDamagedPartIsSentAgain(t *testing.T) {
	play(t, p2pnet.Config{}, func(_ *testing.T, g *game) {
		data := content(resumeSize)
		to := g.interrupt(data)
		for _, size := range []int{1000, resumeSize + 1} {
			part := filepath.Join(to.dir, fmt.Sprintf(".p2pnet-%x-0.part", sha256.Sum256(data)))
			g.Check(os.WriteFile(part, make([]byte, size), 0o600))
			g.ends(g.send(g.host, to, data), nil)
			g.Check(os.Remove(g.saved(to, data).Path()))
			if left := g.files(to); left != nil {
				t.Errorf("%v was left", left)
			}
		}
	})
}
