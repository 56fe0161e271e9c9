package p2pnet_test

import (
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

func TestIdlingSavesUpTwoSecondsOfEvents(t *testing.T) {
	for name, before := range map[string]func(*lab, []*peer){
		"on a good link":         func(*lab, []*peer) {},
		"long after an outage":   func(l *lab, p []*peer) { l.outage(20*time.Second, p[1]) },
		"after the host's pause": func(l *lab, p []*peer) { l.stall(p[0], time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(l *lab) {
				p, got := l.party(p2pnet.Config{Limits: p2pnet.Limits{EventRate: 10}}, 1, lan), 0
				must(l, blob.On(p[0].Session, func(p2pnet.PeerID, []byte) { got++ }))
				before(l, p)
				l.run(time.Minute)
				for range 500 {
					must(l, blob.RaiseToHost(p[1].Session, nil))
				}
				l.run(time.Second)
				if got != 20 || p[1].Err() == nil {
					l.Errorf("%d events passed, and the sender's error is %v", got, p[1].Err())
				}
			})
		})
	}
}

func TestPlayerAtTheEventLimitSurvivesInterruptions(t *testing.T) {
	for name, interrupt := range map[string]func(*lab, []*peer){
		"an outage":          func(l *lab, p []*peer) { l.outage(10*time.Second, p[1]) },
		"it hears nothing":   func(l *lab, p []*peer) { l.mute(10*time.Second, p[0]) },
		"nothing gets out":   func(l *lab, p []*peer) { l.mute(10*time.Second, p[1]) },
		"the host is paused": func(l *lab, p []*peer) { l.stall(p[0], 40*time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			inLab(t, func(l *lab) {
				const perFrame = 5
				p := l.party(p2pnet.Config{Limits: p2pnet.Limits{EventRate: 60 * perFrame}}, 1, lan)
				p[1].OnUpdate(func() {
					for range perFrame {
						must(l, blob.RaiseToHost(p[1].Session, make([]byte, 100)))
					}
				})
				for range 2 {
					l.run(5 * time.Second)
					interrupt(l, p)
				}
				l.run(10 * time.Second)
				must(l, p[1].Err())
				p[1].stalled = true
			})
		})
	}
}
