// Package predict makes host-run movement feel instant, and lets the host judge
// a shot by what its shooter saw.
//
// With a [Predictor], a player's client applies each input at once and sends
// it to the host, which applies it too and has the last word. With a [History],
// the host looks up where objects were in a client's [View].
//
// Like the World that they are built on, both belong to the goroutine that
// calls the session's Update.
package predict

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/hooks"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// ErrAhead means that an input was not applied because the host has not caught
// up. It is no fault: go on with the next tick, and try a one-off action again then.
var ErrAhead = errors.New("too far ahead of the host")

// Config describes how one kind of object moves. It must be the same on every
// peer. Input and State travel as CBOR, so only their exported fields count, and
// each must encode to at most 1,000 bytes.
type Config[Input, State any] struct {
	// Kind selects the world's objects that are predicted: all those of this kind.
	Kind string
	// Start returns an object's first state, from its pose and variables. The host calls it at
	// the spawn, and a new host calls it again if the old one crashed.
	Start func(o *world.Object) State
	// Step advances a state by one tick. It runs again in replays, so it must have no other effect,
	// and must not write to slices or maps in the state that it is given. The input
	// comes from a client: clamp it here.
	Step func(o *world.Object, s State, in Input) State
	// Pose returns where an object in that state is: relative to its parent, if the host has attached it.
	Pose func(State) geom.Pose
	// Matches says whether a prediction is close enough to the host's result. If nil,
	// they match when their positions are within 1 cm and their rotations within 1°.
	Matches func(predicted, actual State) bool

	// Tick is the game time of one input, from 1 ms to 1 s. 0 means 1/60 s.
	Tick time.Duration
	// CatchUp is how much missed time a client may make up at once after a stall,
	// and so also the most that a cheat can gain. 0 means 400 ms.
	CatchUp time.Duration
	// Smoothing is how long a correction takes to fade in. 0 means 100 ms.
	Smoothing time.Duration
}

// Correction reports that the owner's prediction was wrong, and has been replayed.
type Correction[State any] struct {
	Object *world.Object
	// Before and After are the present state as first predicted, and as replayed.
	Before, After State
	// Replayed is how many inputs were applied again.
	Replayed int
}

// Predictor moves the objects of one kind by their owners' inputs. The host
// runs the true simulation, the owner predicts it, and all others see the
// object interpolated like any other.
type Predictor[Input, State any] struct {
	cfg Config[Input, State]
	w   *world.World
	s   *p2pnet.Session

	inputs  p2pnet.Event[batch]
	reports p2pnet.Event[report]

	simulations map[world.ObjectID]*simulation[State]        // on the host
	predictions map[world.ObjectID]*prediction[Input, State] // on a client, for the objects that it owns
	inherited   map[world.ObjectID]report                    // from a handover or a file, until adopted
	adoptedAll  bool                                         // the host has adopted what was there before it
	lastEpoch   int64

	onInput   hooks.List[func(*world.Object, Input)]
	onCorrect hooks.List[func(Correction[State])]
}

// New adds prediction to w. Every peer calls it, before the session's first Update.
func New[Input, State any](w *world.World, cfg Config[Input, State]) (*Predictor[Input, State], error) {
	cfg.Tick = cmp.Or(cfg.Tick, time.Second/60)
	cfg.CatchUp = cmp.Or(cfg.CatchUp, 400*time.Millisecond)
	cfg.Smoothing = cmp.Or(cfg.Smoothing, 100*time.Millisecond)
	switch {
	case cfg.Kind == "" || cfg.Start == nil || cfg.Step == nil || cfg.Pose == nil:
		return nil, fmt.Errorf("%w: prediction needs Kind, Start, Step and Pose", p2pnet.ErrBadConfig)
	case cfg.Tick < time.Millisecond || cfg.Tick > time.Second:
		return nil, fmt.Errorf("%w: Tick is %v, want 1ms to 1s", p2pnet.ErrBadConfig, cfg.Tick)
	case cfg.CatchUp < 0 || cfg.Smoothing < 0:
		return nil, fmt.Errorf("%w: CatchUp and Smoothing cannot be negative", p2pnet.ErrBadConfig)
	}
	cfg.CatchUp = max(cfg.CatchUp, 2*cfg.Tick)
	if cfg.Matches == nil {
		cfg.Matches = func(predicted, actual State) bool { return near(cfg.Pose(predicted), cfg.Pose(actual)) }
	}
	s := w.Session()
	p := &Predictor[Input, State]{
		cfg: cfg, w: w, s: s,
		inputs:      p2pnet.NewEvent[batch]("p2pnet.predict.input."+cfg.Kind, p2pnet.Unreliable),
		reports:     p2pnet.NewEvent[report]("p2pnet.predict.state."+cfg.Kind, p2pnet.Unreliable, p2pnet.HostOnly),
		simulations: map[world.ObjectID]*simulation[State]{},
		predictions: map[world.ObjectID]*prediction[Input, State]{},
	}
	if err := s.Provide("p2pnet.predict."+cfg.Kind, p2pnet.Provider{Save: p.save, Load: p.load}); err != nil {
		return nil, err
	}
	if err := errors.Join(p.inputs.On(s, p.onInputs), p.reports.On(s, p.onReport)); err != nil {
		return nil, err
	}
	w.OnSpawn(func(o *world.Object) { p.simulationOf(o) })
	w.OnDespawn(func(o *world.Object) { delete(p.predictions, o.ID()) })
	w.OnOwner(p.ownerChanged)
	s.OnHostChange(p.hostChanged)
	s.OnRestart(p.restarted)
	s.OnMerge(p.merged)
	s.OnUpdate(p.update)
	return p, nil
}

// Apply steps o, which this peer must own, by one input. Call it once per Tick,
// also when no key is down: the object stands still without inputs.
func (p *Predictor[Input, State]) Apply(o *world.Object, in Input) error {
	if err := p.check(o); err != nil {
		return err
	}
	if !o.Mine() {
		return fmt.Errorf("%w: object %d belongs to peer %d", world.ErrDenied, o.ID(), o.Owner())
	}
	// Step sees the input as the host will, which also detaches it from the caller's memory.
	encoded, in, err := recode(in)
	if err != nil {
		return fmt.Errorf("input: %w", err)
	}
	if t := p.simulationOf(o); t != nil {
		return p.step(t, in, p.s.Now())
	}
	return p.predict(o, in, encoded)
}

// State returns the true state on the host, and the predicted one on the owner.
// Elsewhere, and on the owner until the host's first report, it returns false.
func (p *Predictor[Input, State]) State(o *world.Object) (s State, ok bool) {
	if t := p.simulationOf(o); t != nil {
		return t.state, true
	}
	if g := p.predictionOf(o); g != nil {
		return g.state, true
	}
	return s, false
}

// Pose returns where to draw o: on its owner the prediction, with corrections faded in, and everywhere
// else o.Pose(). It takes any object, so that what a predicted one carries is drawn with it.
func (p *Predictor[Input, State]) Pose(o *world.Object) geom.Pose {
	g, parent := p.predictionOf(o), o.Parent()
	switch {
	case g != nil && parent != nil:
		return p.Pose(parent).Mul(p.drawn(g))
	case g != nil:
		return p.drawn(g)
	case parent != nil:
		return p.Pose(parent).Mul(o.Local())
	}
	return o.Pose()
}

// Set changes o's state on the host, for a shove, a hit or a power-up. The owner
// replays from it. Use it in place of o.Move, which the next input would undo.
func (p *Predictor[Input, State]) Set(o *world.Object, s State) error { return p.override(o, s, false) }

// Teleport is Set for a jump, such as a respawn, that nobody should see blended.
func (p *Predictor[Input, State]) Teleport(o *world.Object, s State) error {
	return p.override(o, s, true)
}

// OnInput calls f on the host, once for each input, just after it was applied. This
// is the place for effects such as firing. It returns a func that removes f.
func (p *Predictor[Input, State]) OnInput(f func(o *world.Object, in Input)) (remove func()) {
	return p.onInput.Add(f)
}

// OnCorrect calls f on the owner after a misprediction. It returns a func that removes f.
func (p *Predictor[Input, State]) OnCorrect(f func(Correction[State])) (remove func()) {
	return p.onCorrect.Add(f)
}

func (p *Predictor[Input, State]) check(o *world.Object) error {
	switch {
	case o == nil || !o.Exists():
		return world.ErrGone
	case o.Kind() != p.cfg.Kind:
		return fmt.Errorf("%w: object %d is of kind %q, not %q", world.ErrInvalid, o.ID(), o.Kind(), p.cfg.Kind)
	}
	return nil
}

func (p *Predictor[Input, State]) ownerChanged(change world.OwnerChange) {
	if !change.Object.Mine() {
		delete(p.predictions, change.Object.ID())
	}
	p.simulationOf(change.Object)
}

func (p *Predictor[Input, State]) update() {
	if p.s.IsHost() {
		p.serve()
		return
	}
	for _, g := range p.predictions {
		if p.s.Now()-g.sentAt >= reportEvery {
			p.sendInputs(g)
		}
	}
}
