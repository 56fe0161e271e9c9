package network

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/internal/detour"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

// Impair applies --sim to a transport.
func (n *Options) Impair(transport net.PacketConn) net.PacketConn {
	if n.steering != nil {
		transport = n.steering.add(transport)
	} else if n.Sim != nil {
		transport = simulate(transport, n.Sim, n.simStart)
	}
	if n.Wrap != nil {
		transport = n.Wrap(transport)
	}
	return transport
}

// simulate counts the phases from start, so that all of a command's transports are in step, whenever each was opened.
func simulate(transport net.PacketConn, schedule netsim.Schedule, start time.Time) *netsim.Conn {
	schedule = slices.Clone(schedule)
	if !start.IsZero() {
		for i := range schedule {
			schedule[i].At -= time.Since(start)
		}
	}
	conn := netsim.Wrap(transport, schedule[0].Down) // which reads at once
	conn.SetSchedule(schedule)
	return conn
}

// Steer returns a function that replaces --sim on every transport that is opened from here on.
func (n *Options) Steer() func(netsim.Schedule) {
	n.steering = &steering{schedule: n.Sim, start: time.Now()}
	return n.steering.set
}

// steering has the transports whose link may change while they are in use.
type steering struct {
	mu       sync.Mutex
	schedule netsim.Schedule
	start    time.Time
	impaired []*netsim.Conn
	direct   []*detour.Conn // until there is a schedule
}

func (s *steering) add(transport net.PacketConn) net.PacketConn {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.schedule == nil {
		conn := detour.New(transport)
		s.direct = append(s.direct, conn)
		return conn
	}
	conn := simulate(transport, s.schedule, s.start)
	s.impaired = append(s.impaired, conn)
	return conn
}

func (s *steering) set(schedule netsim.Schedule) {
	s.mu.Lock()
	s.schedule, s.start = schedule, time.Now()
	for _, conn := range s.impaired {
		conn.SetSchedule(schedule)
	}
	direct := s.direct
	s.direct = nil
	s.mu.Unlock()
	for _, conn := range direct {
		conn.Reroute(s.add)
	}
}

// IdleSettings explains each setting of a SPEC that does nothing in either direction of its phase.
// Those that come with a preset are not the user's mistake.
func IdleSettings(spec string) (warnings []string) {
	for text := range strings.SplitSeq(strings.ToLower(spec), ";") {
		schedule, err := netsim.ParseSchedule(text)
		if err != nil {
			continue
		}
		phase, typed := schedule[len(schedule)-1], strings.Join(strings.Fields(text), "")
		for _, key := range []string{"outage", "burst", "queue", "seed"} {
			upWorks, upWhy := effectOf(key, phase.Up)
			downWorks, downWhy := effectOf(key, phase.Down)
			if why := cmp.Or(upWhy, downWhy); why != "" && !upWorks && !downWorks && strings.Contains(typed, key+"=") {
				warnings = append(warnings, fmt.Sprintf("%s in --sim does nothing: %s", key, why))
			}
		}
	}
	return warnings
}

// effectOf says why a setting does not work, unless it is not set at all.
func effectOf(key string, l netsim.Link) (works bool, whyNot string) {
	someLoss := l.Loss > 0 && l.Loss < 1
	someChance := someLoss || l.Jitter > 0 || l.Dup > 0 && l.Dup < 1 || l.Reorder > 0 && l.Reorder < 1
	set := map[string]bool{"outage": l.Outage > 0, "burst": l.Burst > 0, "queue": l.Queue > 0, "seed": l.Seed != 0}[key]
	switch {
	case !set:
		return false, ""
	case (key == "outage" || key == "burst") && !someLoss:
		return false, "it only groups losses, so add a loss between 0% and 100%, such as loss=5%"
	case key == "burst" && l.Outage > 0:
		return false, "outage groups the losses instead"
	case key == "burst" && (l.Burst <= 1 || l.Loss > l.Burst/(l.Burst+1)):
		return false, "at this loss, runs are longer than that by chance"
	case key == "queue" && l.Rate == 0:
		return false, "datagrams wait only at a bottleneck, so add a rate, such as rate=1mbit"
	case key == "seed" && !someChance:
		return false, "only loss, jitter, dup and reorder are random"
	}
	return true, ""
}
