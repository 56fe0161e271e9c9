package p2pnet_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

func TestOnlyTheHostForwardsInAnothersName(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		host := r.Host(p2pnet.Config{})
		bo, err := r.Join(host, netsim.Link{}, p2pnet.Config{})
		r.Check(err)
		cy, err := r.Join(host, netsim.Link{}, p2pnet.Config{})
		r.Check(err)
		event := p2pnet.NewEvent[int]("step", p2pnet.Unreliable)
		var senders []p2pnet.PeerID
		r.Check(event.On(cy.Session, func(from p2pnet.PeerID, _ int) { senders = append(senders, from) }))
		r.For(time.Second)
		for want, got := range map[error]error{
			nil:                   event.Forward(host.Session, bo.ID(), cy.ID(), 1),
			p2pnet.ErrNotHost:     event.Forward(bo.Session, host.ID(), cy.ID(), 2),
			p2pnet.ErrUnknownPeer: event.Forward(host.Session, 99, cy.ID(), 3),
			p2pnet.ErrBadConfig:   p2pnet.NewEvent[int]("reliable").Forward(host.Session, bo.ID(), cy.ID(), 4),
		} {
			if !errors.Is(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		}
		r.For(50 * time.Millisecond)
		if !slices.Equal(senders, []p2pnet.PeerID{bo.ID()}) {
			t.Errorf("came from %v", senders)
		}
	})
}
