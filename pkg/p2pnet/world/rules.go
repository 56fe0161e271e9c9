package world

import (
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
)

const (
	speedTolerance = 1.2
	// speedSlack is the travel time that an object may borrow. Frames are uneven, so an honest
	// game covers more ground in one sample and less in the next.
	speedSlack = 60 * time.Millisecond
	// Unused time expires at these rates. A gap that follows a rest of over longRest
	// is no long frame, though it may end in one, so its time lasts half a second at most.
	expiryRate, restExpiryRate = 0.25, 4.0
	longRest                   = 1500 * time.Millisecond
	// rounding is how far quantization can move a position.
	rounding = 1.0 / unitsPerMetre
)

// Move is a step that a client wants to make with its object.
type Move struct {
	Object   *Object
	From, To geom.Pose
	// Elapsed is the time since From. It comes from the client's timestamps, which the host keeps from
	// running more than half a second ahead of its own clock or claiming more than two seconds of its past.
	Elapsed  time.Duration
	Teleport bool

	slack     time.Duration  // the object's, before this move: what it has borrowed if negative, or else left unused
	slackLeft *time.Duration // after it
}

// Rule judges a client's move on the host. An error refuses it: nobody else sees the move, and the owner is
// put back and gets the error's text in OnCorrect. To apply a rule to some objects only, call it from another.
type Rule func(Move) error

// MaxSpeed refuses moves, teleports included, that are over 20% faster than limit, in metres a second.
func MaxSpeed(limit float64) Rule {
	return func(m Move) error {
		distance := m.From.Pos.Dist(m.To.Pos)
		if distance == 0 {
			return nil
		}
		spare := (m.slack + m.Elapsed).Seconds() - distance/(limit*speedTolerance)
		if spare >= -speedSlack.Seconds() && limit > 0 {
			if m.slackLeft != nil {
				*m.slackLeft = min(*m.slackLeft, time.Duration(spare*float64(time.Second)))
			}
			return nil
		}
		return fmt.Errorf("too fast: %.2f m in %v, and the limit is %g m/s", distance, m.Elapsed, limit)
	}
}

// Within refuses moves that end outside box.
func Within(box geom.Box) Rule {
	return func(m Move) error {
		if to := m.To.Pos; box.Clamp(to).Dist(to) > rounding {
			return fmt.Errorf("out of bounds at (%.2f, %.2f, %.2f)", to.X, to.Y, to.Z)
		}
		return nil
	}
}

// speedCredit is the travel time that an object has left unused, or borrowed. A game makes up for a long frame
// in the frames after it, so an object may keep as much as the longest recent gap between its samples.
// Time that it spends walking slowly is not saved up for a dash.
type speedCredit struct {
	slack time.Duration
	gap   time.Duration // the longest recent one, less what has expired
	rate  float64       // at which it expires
}

// age brings the longest recent gap up to the step from one sample to the next.
func (c *speedCredit) age(from, to Sample, elapsed time.Duration) {
	c.gap -= time.Duration(c.rate * float64(elapsed))
	if elapsed < c.gap {
		return
	}
	c.gap, c.rate = elapsed, expiryRate
	if from.Rest && to.Time-from.Time > longRest {
		c.rate = restExpiryRate
	}
}

// judge applies the game's rules to clients' moves.
type judge struct {
	rules      []Rule
	lastUpdate time.Duration
	slackLeft  time.Duration // of the move being judged
}

func (j *judge) check(o *Object, s Sample) error {
	// Counted from the last Update, so that the host's own stall is not held against its clients.
	elapsed := max(s.Time-max(o.latest.Time, j.lastUpdate-maxElapsed), 0)
	credit := o.credit
	credit.slack = min(credit.slack, max(maxElapsed-elapsed, 0))
	credit.age(o.latest, s, elapsed)
	j.slackLeft = min(credit.slack+elapsed, credit.gap)
	move := Move{o, o.worldPose(o.latest.Pose), o.worldPose(s.Pose), elapsed, s.Cut, credit.slack, &j.slackLeft}
	o.spendLeeway(&move)
	for _, rule := range j.rules {
		if err := rule(move); err != nil {
			return err
		}
	}
	credit.slack = j.slackLeft
	o.credit = credit
	return nil
}
