package game

import (
	"bytes"
	"crypto/sha256"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/transfer"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

const maxMapSize = 8 << 20

var wantMap = p2pnet.NewEvent[struct{}]("want map")

// SharedMap gets the host's second level to every player, while they play the first.
type SharedMap struct {
	Download *transfer.Transfer // nil until one starts

	game      *Game
	transfers *transfer.Manager
	chosen    *world.Var[[sha256.Size]byte]
	asked     p2pnet.PeerID // the host that was asked for it
	incoming  *bytes.Buffer

	data []byte
	sum  [sha256.Size]byte
}

func shareMap(g *Game, own []byte) (*SharedMap, error) {
	if own == nil {
		own = towerMap
	}
	if _, err := parseLevel(own); err != nil {
		return nil, err
	}
	transfers, err := transfer.New(g.Session, transfer.Config{MaxSize: maxMapSize})
	if err != nil {
		return nil, err
	}
	m := &SharedMap{game: g, transfers: transfers, data: own, sum: sha256.Sum256(own)}
	m.chosen = world.NewVar[[sha256.Size]byte](g.World, "map")
	transfers.OnOffer(m.onOffer)
	transfers.OnDone(m.onDone)
	return m, wantMap.On(g.Session, m.send)
}

// Here reports whether this player has the map that the host has chosen.
func (m *SharedMap) Here() bool { return m.sum == m.chosen.Get(m.game.World.Root()) }

func (m *SharedMap) update() {
	switch s := m.game.Session; {
	case m.Here() || !s.Synced():
	case s.IsHost(): // also one that took over before the old host's map had reached it
		m.game.check(m.chosen.Set(m.game.World.Root(), m.sum))
	case m.asked != s.HostID():
		m.asked = s.HostID()
		m.game.check(wantMap.RaiseToHost(s, struct{}{}))
	}
}

func (m *SharedMap) send(to p2pnet.PeerID, _ struct{}) {
	_, err := m.transfers.Send("map", bytes.NewReader(m.data), to)
	m.game.check(err)
}

func (m *SharedMap) onOffer(o *transfer.Offer) {
	if o.Peer() != m.game.Session.HostID() {
		o.Refuse("only the host's map is wanted")
		return
	}
	m.Download, m.incoming = o.Transfer, new(bytes.Buffer)
	o.Accept(m.incoming)
}

func (m *SharedMap) onDone(t *transfer.Transfer) {
	if t == m.Download && t.Err() == nil {
		m.data, m.sum = m.incoming.Bytes(), t.Sum()
	}
}
