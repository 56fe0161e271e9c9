package p2pnet

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/handshake"
)

const (
	// claimPatience is how long a claim is repeated without an answer.
	claimPatience = 2500 * time.Millisecond
	// deniedPause keeps us from bothering a peer that has said that it is in another session.
	deniedPause = 10 * time.Minute
)

// claims are the handshakes in which this peer tells other hosts whose side it is on. A rival host leaves
// them pending, and counts each for as long as it is repeated. Anyone else refuses. None becomes a connection.
type claims struct{ dials []*claimDial }

type claimDial struct {
	key     Key
	request []byte
	targets []route
	dialer  *handshake.Dialer // nil once it has ended
	endedAt time.Time
}

// press makes a claim to the peer with cfg.HostKey, unless the same one is under way or ended less than pause ago.
func (cs *claims) press(now time.Time, cfg handshake.DialConfig, targets []route, pause time.Duration) {
	i := slices.IndexFunc(cs.dials, func(d *claimDial) bool { return d.key == cfg.HostKey })
	if len(targets) == 0 || i < 0 && len(cs.dials) >= maxRoster {
		return
	}
	if i < 0 {
		i, cs.dials = len(cs.dials), append(cs.dials, &claimDial{key: cfg.HostKey})
	}
	d := cs.dials[i]
	if d.dialer != nil && bytes.Equal(d.request, cfg.Request) || d.dialer == nil && now.Sub(d.endedAt) < pause {
		return
	}
	cfg.Targets = len(targets)
	d.request, d.targets, d.dialer = cfg.Request, targets, handshake.NewDialer(cfg, now)
}

// poll sends what is due. A tick is often enough, since nothing waits for a claim.
func (cs *claims) poll(now time.Time, send func(to route, packet []byte)) {
	for _, d := range cs.dials {
		switch {
		case d.dialer == nil:
		case now.Sub(d.dialer.Answered()) > claimPatience:
			d.dialer, d.endedAt = nil, now
		default:
			d.dialer.Poll(now, func(target int, packet []byte) { send(d.targets[target], packet) })
		}
	}
	cs.dials = slices.DeleteFunc(cs.dials, func(d *claimDial) bool { return d.dialer == nil && now.Sub(d.endedAt) > time.Minute })
}

func (cs *claims) receive(now time.Time, packet []byte) {
	for _, d := range cs.dials {
		if d.dialer == nil {
			continue
		}
		_, err := d.dialer.Receive(now, packet)
		if err == nil {
			continue
		}
		d.dialer, d.endedAt = nil, now
		if refusal, ok := errors.AsType[*handshake.RefusalError](err); ok && refusal.Code != handshake.Closed && refusal.Code != handshake.Busy {
			d.endedAt = now.Add(deniedPause)
		}
	}
}

func (cs *claims) dialing(to route) bool {
	return slices.ContainsFunc(cs.dials, func(d *claimDial) bool { return d.dialer != nil && slices.ContainsFunc(d.targets, to.same) })
}
