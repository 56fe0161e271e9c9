package predict

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

const (
	reportEvery     = 50 * time.Millisecond
	idleReportEvery = 250 * time.Millisecond
	reportRepeats   = 3 // at the fast rate, after a change

	// clockSlack lets a client's clock run one part in this many faster than the host's.
	clockSlack = 200
	// pauseTime without an input is a pause in the game, not jitter.
	pauseTime = 100 * time.Millisecond
)

// simulation is the host's record of one object.
type simulation[State any] struct {
	o          *world.Object
	state      State
	owner      p2pnet.PeerID
	epoch      uint32
	applied    uint64
	waiting    backlog
	sets, cuts uint32

	credit     time.Duration // real time that has passed and that no input has used
	creditedAt time.Duration
	stamp      time.Duration // the time given to the latest pose

	reportedAt  time.Duration
	fastReports int // fast reports still to send
}

// simulationOf returns o's record, and starts one if need be. It is nil unless this is the host and o is predicted.
func (p *Predictor[Input, State]) simulationOf(o *world.Object) *simulation[State] {
	if !p.s.IsHost() || o == nil || o.Kind() != p.cfg.Kind || !o.Exists() {
		return nil
	}
	t := p.simulations[o.ID()]
	if t == nil || t.o != o {
		t = p.adopt(o)
	}
	if t.owner != o.Owner() {
		t.restart(p.newEpoch())
	}
	return t
}

// newEpoch counts on from the session's time, so that it differs from the epochs of earlier hosts too.
func (p *Predictor[Input, State]) newEpoch() uint32 {
	p.lastEpoch = max(p.lastEpoch+1, p.s.Now().Microseconds())
	return uint32(p.lastEpoch)
}

// restart begins a new series of inputs, from the object's present owner.
func (t *simulation[State]) restart(epoch uint32) {
	t.owner, t.epoch, t.applied, t.waiting = t.o.Owner(), epoch, 0, backlog{}
	t.reportSoon()
}

func (t *simulation[State]) reportSoon() {
	t.fastReports, t.reportedAt = reportRepeats+1, -idleReportEvery
}

func (p *Predictor[Input, State]) onInputs(from p2pnet.PeerID, b batch) {
	t := p.simulationOf(p.w.Object(b.Object))
	if t == nil || t.owner != from || t.epoch != b.Epoch {
		return // the input is from a former owner, or from a peer that never owned the object
	}
	t.waiting.take(b, t.applied)
}

func (p *Predictor[Input, State]) serve() {
	if !p.adoptedAll {
		p.adoptAll()
	}
	now := p.s.Now()
	// In order of id, so that a game whose objects interact behaves the same on every run.
	for _, id := range slices.Sorted(maps.Keys(p.simulations)) {
		t := p.simulationOf(p.w.Object(id))
		if t == nil { // by the time of OnDespawn, the id may belong to a restored object
			delete(p.simulations, id)
		}
		if t == nil || t.owner == p.s.ID() {
			continue
		}
		p.applyWaiting(t, now)
		if quiet := now - t.reportedAt; quiet >= idleReportEvery || quiet >= reportEvery && t.fastReports > 0 {
			p.sendReport(t, now)
		}
	}
}

// applyWaiting applies no more inputs than there have been ticks of real time.
func (p *Predictor[Input, State]) applyWaiting(t *simulation[State], now time.Duration) {
	elapsed := now - t.creditedAt
	limit := p.cfg.CatchUp
	if len(t.waiting.inputs) > 0 {
		limit = max(limit, elapsed) // a stall of the host's own is not held against the client
	}
	t.credit, t.creditedAt = min(t.credit+elapsed+elapsed/clockSlack, limit), now
	for due := min(len(t.waiting.inputs), int(t.credit/p.cfg.Tick)); due > 0 && t.hasInput(); due-- {
		var in Input
		if err := codec.Unmarshal(t.waiting.next(), &in); err != nil {
			t.waiting = backlog{}
			_ = p.s.Expel(t.owner, p2pnet.ReasonProtocol, fmt.Sprintf("bad input for %q: %v", p.cfg.Kind, err)) // it may have left
			return
		}
		t.credit -= p.cfg.Tick
		if err := p.step(t, in, now-time.Duration(due-1)*p.cfg.Tick); err != nil {
			p.s.Logger().Debug("input had no effect", "object", t.o.ID(), "error", err)
		}
	}
}

// hasInput is asked before each input, since the last one's effects may have taken the object from its sender.
func (t *simulation[State]) hasInput() bool {
	return len(t.waiting.inputs) > 0 && t.o.Exists() && t.o.Owner() == t.owner
}

// place moves the object. A client may have spawned it OnDemand, which must not keep its moves from the others.
func (t *simulation[State]) place(pose geom.Pose) error {
	if err := t.o.MoveAt(t.stamp, pose); err != nil {
		return err
	}
	return t.o.SendPose()
}

// step applies one input, which was due at about the time at. One that leads
// to a pose that the world refuses, such as NaN, is used up without effect.
func (p *Predictor[Input, State]) step(t *simulation[State], in Input, at time.Duration) error {
	t.applied++
	t.fastReports = max(t.fastReports, reportRepeats)
	t.stamp = evenStamp(t.stamp+p.cfg.Tick, at)
	next := p.cfg.Step(t.o, t.state, in)
	if err := t.place(p.cfg.Pose(next)); err != nil {
		return err
	}
	t.state = next
	for f := range p.onInput.Each {
		f(t.o, in)
	}
	return nil
}

// evenStamp gives a pose its time. Inputs arrive unevenly but were made a tick apart, and others should see
// them so. The time is thus one tick after the last, corrected slowly towards the times of arrival.
func evenStamp(onTick, arrived time.Duration) time.Duration {
	if late := arrived - onTick; late.Abs() < pauseTime {
		return onTick + late/50
	}
	return arrived
}

func (p *Predictor[Input, State]) override(o *world.Object, s State, cut bool) error {
	if err := p.check(o); err != nil {
		return err
	}
	t := p.simulationOf(o)
	if t == nil {
		return fmt.Errorf("%w: cannot set a predicted state", p2pnet.ErrNotHost)
	}
	_, err := encode(s)
	switch {
	case err != nil:
		return fmt.Errorf("state: %w", err)
	case cut:
		err = o.Teleport(p.cfg.Pose(s))
	default:
		t.stamp = evenStamp(t.stamp, p.s.Now())
		err = t.place(p.cfg.Pose(s))
	}
	if err != nil {
		return err
	}
	t.state = s
	t.sets++
	if cut {
		t.cuts++
	}
	t.reportSoon()
	return nil
}

func (t *simulation[State]) report(now time.Duration) (report, error) {
	state, err := encode(t.state)
	return report{
		Object: t.o.ID(), Epoch: t.epoch, Time: now, Applied: t.applied,
		Waiting: uint16(len(t.waiting.inputs)), Sets: t.sets, Cuts: t.cuts, State: state,
	}, err
}

func (p *Predictor[Input, State]) sendReport(t *simulation[State], now time.Duration) {
	t.reportedAt, t.fastReports = now, max(t.fastReports-1, 0)
	r, err := t.report(now)
	if err != nil {
		p.s.Logger().Error("cannot send a predicted state", "kind", p.cfg.Kind, "error", err)
	} else if t.o.Exists() && t.o.VisibleTo(t.owner) {
		_ = p.reports.RaiseToPeer(p.s, t.owner, r) // a report that cannot be sent is like one that is lost
	}
}

// adopt starts the record of an object that is new to this host.
func (p *Predictor[Input, State]) adopt(o *world.Object) *simulation[State] {
	now := p.s.Now()
	t := &simulation[State]{o: o, owner: o.Owner(), epoch: p.newEpoch(), creditedAt: now, stamp: now}
	t.reportSoon()
	saved, found := p.inherited[o.ID()]
	delete(p.inherited, o.ID())
	if found && codec.Unmarshal(saved.State, &t.state) == nil {
		t.epoch, t.applied, t.sets, t.cuts = saved.Epoch, saved.Applied, saved.Sets, saved.Cuts
		t.credit = p.cfg.CatchUp // the owner has played on through the handover
	} else {
		t.state = p.cfg.Start(o)
	}
	p.simulations[o.ID()] = t
	if !o.HostDriven() {
		_ = o.SetHostDriven(true) // this is the host, and o exists
	}
	if g := p.predictions[o.ID()]; g != nil {
		delete(p.predictions, o.ID())
		p.takeOver(t, g)
	}
	return t
}
