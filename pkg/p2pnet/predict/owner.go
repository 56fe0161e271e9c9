package predict

import (
	"fmt"
	"math"
	"time"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

const (
	// While more than maxBacklog inputs wait on the host, the owner skips one tick in skipEvery,
	// or the backlog would stay for good as added lag.
	maxBacklog = 2
	skipEvery  = 10
	// maxBatches bounds what one tick sends when large inputs pile up. The rest follow once these are confirmed.
	maxBatches = 8
)

// prediction is an owner's prediction of one object.
type prediction[Input, State any] struct {
	o         *world.Object
	last      report               // the newest from the host
	confirmed State                // predicted for the input last.Applied
	pending   []tick[Input, State] // the inputs after that
	state     State                // the present
	sentAt    time.Duration
	sinceSkip int

	// The drawn pose is the predicted one, moved by an offset that fades.
	offset   geom.Pose
	offsetAt time.Duration
}

type tick[Input, State any] struct {
	input   Input
	encoded []byte
	result  State
}

func (p *Predictor[Input, State]) predictionOf(o *world.Object) *prediction[Input, State] {
	if o == nil || !o.Mine() {
		return nil
	}
	return p.predictions[o.ID()]
}

func (p *Predictor[Input, State]) predict(o *world.Object, in Input, encoded []byte) error {
	g := p.predictionOf(o)
	if g == nil || len(g.pending) >= p.maxLead() {
		return ErrAhead
	}
	g.sinceSkip++
	if g.last.Waiting > maxBacklog && g.sinceSkip >= skipEvery {
		g.sinceSkip = 0
		return ErrAhead
	}
	next := p.cfg.Step(o, g.state, in)
	if !p.cfg.Pose(next).IsFinite() {
		return fmt.Errorf("%w: the input leads to a pose that is not finite", world.ErrInvalid)
	}
	g.state = next
	g.pending = append(g.pending, tick[Input, State]{in, encoded, next})
	p.sendInputs(g)
	return nil
}

// maxLead is how many inputs may be unconfirmed: those under way, and what the host will let us make up.
func (p *Predictor[Input, State]) maxLead() int {
	lead := reportEvery + p.cfg.CatchUp
	for _, link := range p.s.Stats() {
		lead += link.RTT
	}
	return int(min(lead/p.cfg.Tick, maxPending))
}

// sendInputs sends every input that the host is not known to have, so a lost message costs one tick and no round trip.
func (p *Predictor[Input, State]) sendInputs(g *prediction[Input, State]) {
	g.sentAt = p.s.Now()
	var packed packer
	for i := int(g.last.Waiting); i < len(g.pending); i++ {
		packed.add(g.last.Applied+uint64(i)+1, g.pending[i].encoded)
	}
	for _, b := range packed.batches[:min(len(packed.batches), maxBatches)] {
		b.Object, b.Epoch = g.o.ID(), g.last.Epoch
		_ = p.inputs.RaiseToHost(p.s, b) // the next tick repeats it
	}
}

func (p *Predictor[Input, State]) onReport(from p2pnet.PeerID, r report) {
	o := p.w.Object(r.Object)
	if from != p.s.HostID() || p.s.IsHost() || p.check(o) != nil || !o.Mine() {
		return
	}
	var actual State
	if err := codec.Unmarshal(r.State, &actual); err != nil || !p.cfg.Pose(actual).IsFinite() {
		p.s.Logger().Error("the host sent a bad predicted state", "kind", p.cfg.Kind, "error", err)
		return
	}
	switch g := p.predictions[r.Object]; {
	case g == nil:
		p.predictions[r.Object] = &prediction[Input, State]{o: o, last: r, confirmed: actual, state: actual}
	case r.Time >= g.last.Time && (r.Epoch != g.last.Epoch || r.Applied >= g.last.Applied):
		p.reconcile(g, r, actual)
	}
}

// reconcile compares the host's state with what was predicted for the same input, and replays if they differ.
func (p *Predictor[Input, State]) reconcile(g *prediction[Input, State], r report, actual State) {
	last := g.last
	g.last = r
	done, sameEpoch := r.Applied-last.Applied, r.Epoch == last.Epoch
	switch {
	case !sameEpoch || done > uint64(len(g.pending)):
		g.confirmed, g.pending = g.state, nil
	case done > 0:
		g.confirmed, g.pending = g.pending[done-1].result, g.pending[done:]
	}
	matches := p.cfg.Matches(g.confirmed, actual)
	// What the host sets may be something that Matches does not look at.
	if matches && sameEpoch && r.Sets == last.Sets {
		return
	}
	before, drawn := g.state, p.drawn(g)
	g.confirmed, g.state = actual, actual
	for i := range g.pending {
		g.state = p.cfg.Step(g.o, g.state, g.pending[i].input)
		g.pending[i].result = g.state
	}
	g.offset, g.offsetAt = geom.Pose{}, p.s.Now()
	if after := p.cfg.Pose(g.state); !sameEpoch || r.Cuts == last.Cuts {
		g.offset = geom.Pose{Pos: drawn.Pos.Sub(after.Pos), Rot: drawn.Rot.Mul(after.Rot.Unit().Inverse())}
	}
	if !matches || !p.cfg.Matches(before, g.state) {
		for f := range p.onCorrect.Each {
			f(Correction[State]{Object: g.o, Before: before, After: g.state, Replayed: len(g.pending)})
		}
	}
}

func (p *Predictor[Input, State]) drawn(g *prediction[Input, State]) geom.Pose {
	pose := p.cfg.Pose(g.state)
	pose.Rot = pose.Rot.Unit()
	left := 1 - float64(p.s.Now()-g.offsetAt)/float64(p.cfg.Smoothing)
	if left <= 0 || g.offset == (geom.Pose{}) {
		return pose
	}
	share := left * left // eases out
	return geom.Pose{
		Pos: pose.Pos.Add(g.offset.Pos.Scale(share)),
		Rot: geom.Identity().Slerp(g.offset.Rot, share).Mul(pose.Rot),
	}
}

func near(a, b geom.Pose) bool {
	const centimetre, degree = 0.01, math.Pi / 180
	return a.Pos.Dist(b.Pos) <= centimetre && a.Rot.Unit().Angle(b.Rot.Unit()) <= degree
}
