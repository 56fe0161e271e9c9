package p2pnet

import (
	"fmt"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/conn"
)

// Lane is one of eight streams of reliable messages, from 0 to [LaneBulk]. Each keeps its own order and has its own
// queue, so loss or a backlog on one holds up no other. Lane 0 is the default, and carries the world and snapshots.
//
// A lane with little to send goes first. Among lanes with a backlog, each gets half the share of the one before it.
// To or through a peer of the first release, all lanes fold into lane 0.
type Lane uint8

// LaneBulk is the last lane. It gets what the others leave.
const LaneBulk Lane = conn.BulkLane

// Lane returns the event on another lane. It must be reliable, and not [InSnapshot]. Handlers get it from any lane.
func (e Event[T]) Lane(n Lane) Event[T] {
	e.spec.lane = n
	return e
}

// Lane returns the call on another lane. Its answer comes back on the same one.
func (c Call[Req, Resp]) Lane(n Lane) Call[Req, Resp] {
	c.spec.lane = n
	return c
}

// checkLane takes the rules that this peer has registered for the event.
func (spec *eventSpec) checkLane(rules Rule) error {
	switch {
	case spec.lane == 0:
	case spec.lane > LaneBulk:
		return fmt.Errorf("%w: event %q is on lane %d, and the last is %d", ErrBadConfig, spec.name, spec.lane, LaneBulk)
	case spec.channel != ReliableOrdered:
		return fmt.Errorf("%w: event %q is on lane %d, so it needs the reliable channel", ErrBadConfig, spec.name, spec.lane)
	case rules&InSnapshot != 0:
		return fmt.Errorf("%w: event %q is in the snapshot, so it needs lane 0", ErrBadConfig, spec.name)
	}
	return nil
}
