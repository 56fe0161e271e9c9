package predict

import (
	"maps"
	"slices"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// save holds the states only for those who may see everything. An owner gets its own in reports.
func (p *Predictor[Input, State]) save(viewer p2pnet.Viewer) ([]byte, error) {
	if !viewer.Full {
		return nil, nil
	}
	var saved []report
	for _, id := range slices.Sorted(maps.Keys(p.simulations)) {
		r, err := p.simulations[id].report(0)
		if err != nil {
			return nil, err
		}
		saved = append(saved, r)
	}
	return codec.Marshal(saved)
}

func (p *Predictor[Input, State]) load(data []byte, from p2pnet.Source) error {
	if from != p2pnet.FromHandover && from != p2pnet.FromFile || len(data) == 0 {
		return nil
	}
	var saved []report
	if err := codec.Unmarshal(data, &saved); err != nil {
		return err
	}
	p.inherited = map[world.ObjectID]report{}
	for _, r := range saved {
		p.inherited[r.Object] = r
	}
	clear(p.simulations)
	p.adoptedAll = false
	return nil
}

func (p *Predictor[Input, State]) hostChanged(p2pnet.PeerID) {
	for _, g := range p.predictions {
		g.last.Time, g.last.Waiting = 0, 0 // the new host has its own clock, and none of the old one's queue
	}
	if p.s.IsHost() {
		p.adoptAll()
	} else {
		clear(p.simulations)
	}
}

// restarted drops the inputs of a player's earlier process, which the new one would take for its own.
func (p *Predictor[Input, State]) restarted(player p2pnet.Peer) {
	epoch := p.newEpoch()
	for _, t := range p.simulations {
		if t.owner == player.ID {
			t.restart(epoch)
		}
	}
}

// merged forgets this side of a split. The other side's host reports the states that count.
func (p *Predictor[Input, State]) merged() {
	clear(p.simulations)
	clear(p.predictions)
	p.inherited = nil
}

// adoptAll adopts the objects that came without a spawn: the level's, restored ones and inherited ones.
func (p *Predictor[Input, State]) adoptAll() {
	p.adoptedAll = true
	for _, o := range p.w.Objects() {
		p.simulationOf(o)
	}
	p.inherited = nil
	clear(p.predictions)
}

// takeOver continues the simulation from what this peer predicted before it became the host.
func (p *Predictor[Input, State]) takeOver(t *simulation[State], g *prediction[Input, State]) {
	if t.epoch != g.last.Epoch {
		// After a crash, nobody knows which inputs had their effects. Skipping one is safer than repeating it.
		t.state = g.state
		_ = t.place(p.cfg.Pose(t.state)) // a bad pose is reported by the next Apply
		return
	}
	done := min(t.applied-g.last.Applied, uint64(len(g.pending)))
	for _, tick := range g.pending[done:] {
		_ = p.step(t, tick.input, p.s.Now())
	}
}
