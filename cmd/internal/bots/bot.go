package bots

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/internal/bridge"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

const (
	framesPerSample = 3 // so that one late frame costs no sample
	longestFrame    = 50 * time.Millisecond
	botTurnRate     = math.Pi // radians a second
)

// A bot is one player of a crowd.
type bot struct {
	options Options
	session *p2pnet.Session
	world   *world.World
	avatar  *world.Object
	random  *rand.Rand

	goal    geom.Vec3
	heading float64       // about Y; 0 looks along -Z
	movedAt time.Duration // session time
}

// join returns a bot whose avatar exists.
func (c *crowd) join(ctx context.Context, number int) (*bot, error) {
	options, config := *c.Network, c.Session
	config.Name = fmt.Sprint("bot", number)
	options.Sim = slices.Clone(options.Sim)
	for i := range options.Sim { // each bot needs its own seed, or all would lose the same packets
		options.Sim[i].Up.Seed += uint64(number - 1)
		options.Sim[i].Down.Seed += uint64(number - 1)
	}
	s, err := options.Join(ctx, c.Target, config)
	if err != nil {
		return nil, err
	}
	// The peer id is the seed, so a walk can be repeated, and no two bots in a session share one.
	b := &bot{options: c.Options, session: s.Session, random: rand.New(rand.NewPCG(uint64(s.ID()), 0))}
	if err := s.Work(ctx, func(ctx context.Context, _ func()) error { return b.spawn(ctx) }); err != nil {
		s.Leave()
		return nil, fmt.Errorf("%s got no avatar: %w", config.Name, err)
	}
	return b, nil
}

func (b *bot) spawn(ctx context.Context) (err error) {
	if b.world, err = world.New(b.session, world.Config{Rate: b.options.Rate}); err != nil {
		return err
	}
	waiting, answered := context.WithCancelCause(ctx)
	defer answered(nil)
	_, err = b.world.Spawn(world.Spec{Kind: bridge.AvatarKind, Avatar: true, Pose: geom.Pose{Pos: b.somewhere()}},
		func(o *world.Object, err error) {
			b.avatar = o
			answered(err)
		})
	if err != nil {
		return err
	}
	err = b.session.Run(waiting)
	switch {
	case b.avatar != nil:
		b.goal, b.movedAt = b.somewhere(), b.session.Now()
		return nil
	case waiting.Err() != nil:
		return context.Cause(waiting)
	}
	return err
}

// play walks until ctx or the session ends, and returns why if the bot was dropped.
// Once measuring is closed, it reports its figures every second.
func (b *bot) play(ctx context.Context, measuring <-chan struct{}, isBot func(p2pnet.PeerID) bool, report func(p2pnet.PeerID, botTally)) error {
	s := b.session
	defer s.Close()
	frames := time.NewTicker(min(bridge.Period(b.options.Rate)/framesPerSample, longestFrame))
	defer frames.Stop()
	var meter *botMeter
	publish := func() {
		if meter != nil {
			report(s.ID(), meter.read())
		}
	}
	defer publish()
	for {
		select {
		case <-frames.C:
			b.walk()
			s.Update()
		case <-measuring:
			s.Update()
			measuring, meter = nil, newBotMeter(b.world, isBot)
			bridge.Every(s, tallyEvery, publish)
		case <-s.Done():
			return network.Outcome(s)
		case <-ctx.Done():
			s.Update()
			return nil
		}
	}
}

func (b *bot) somewhere() geom.Vec3 {
	return geom.Vec3{X: (b.random.Float64() - 0.5) * b.options.Area, Z: (b.random.Float64() - 0.5) * b.options.Area}
}

// walk steers for the goal as a player would, in curves and at an even speed.
// It starts from where the world has the avatar, so it obeys the host's corrections.
func (b *bot) walk() {
	now := b.session.Now()
	seconds := min(now-b.movedAt, time.Second).Seconds()
	b.movedAt = now
	pos, speed := b.avatar.Latest().Pose.Pos, b.options.Speed
	if turningCircle := 2 * speed / botTurnRate; math.Hypot(b.goal.X-pos.X, b.goal.Z-pos.Z) <= turningCircle {
		b.goal = b.somewhere()
	}
	turn := math.Remainder(math.Atan2(pos.X-b.goal.X, pos.Z-b.goal.Z)-b.heading, 2*math.Pi)
	b.heading += min(max(turn, -botTurnRate*seconds), botTurnRate*seconds)
	rot := geom.AxisAngle(geom.Vec3{Y: 1}, b.heading)
	pos = pos.Add(rot.Rotate(geom.Vec3{Z: -speed * seconds}))
	edge := b.options.Area / 2
	pos.X, pos.Z = min(max(pos.X, -edge), edge), min(max(pos.Z, -edge), edge)
	// A game may despawn the avatar or drive it itself. The bot then stays, as a spectator.
	_ = b.avatar.MoveAt(now, geom.Pose{Pos: pos, Rot: rot})
}
