package p2pnet_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

func TestASessionWorksOnAPathThatDropsLargeDatagrams(t *testing.T) {
	for _, mtu := range []int{1000, 548} {
		inLab(t, func(l *lab) {
			state, payload := sessiontest.Noise(1, 20_000), bytes.Repeat([]byte{7}, p2pnet.MaxUnreliable)
			var loaded []byte
			provider := p2pnet.Provider{
				Save: func(p2pnet.Viewer) ([]byte, error) { return state, nil },
				Load: func(data []byte, _ p2pnet.Source) error { loaded = bytes.Clone(data); return nil },
			}
			host := l.host(p2pnet.Config{})
			must(l, host.Provide("state", provider))
			joiner := l.join(host, netsim.Link{Delay: 25 * time.Millisecond, Loss: 0.02, MTU: mtu}, p2pnet.Config{})
			must(l, joiner.Provide("state", provider))
			l.until("the snapshot arrives", 2*time.Second, func() bool { return bytes.Equal(loaded, state) })

			motion, got := p2pnet.NewEvent[[]byte]("motion", p2pnet.UnreliableSequenced), map[*peer]int{}
			for _, p := range l.peers {
				must(l, motion.On(p.Session, func(from p2pnet.PeerID, data []byte) {
					if from != p.ID() && bytes.Equal(data, payload) {
						got[p]++
					}
				}))
			}
			for range 100 {
				must(l, errors.Join(motion.RaiseToAll(host.Session, payload), motion.RaiseToAll(joiner.Session, payload)))
				l.run(100 * time.Millisecond)
			}
			for _, p := range l.peers {
				if size := p.Stats()[0].PacketSize; got[p] < 80 || size > mtu || size < mtu-32 {
					l.Errorf("mtu %d: peer %d got %d of 100 events, and sends packets of %d bytes", mtu, p.ID(), got[p], size)
				}
			}
		})
	}
}

func TestAPathThatIsTooNarrowFailsSoonAndNamesTheSize(t *testing.T) {
	for mtu, want := range map[int]string{100: "may drop those of 109 bytes", 150: "must carry 256", 250: "must carry 256"} {
		inLab(t, func(l *lab) {
			host := l.host(p2pnet.Config{})
			must(l, host.Provide("state", p2pnet.Provider{Save: func(p2pnet.Viewer) ([]byte, error) { return sessiontest.Noise(1, 5000), nil }}))
			start := time.Now()
			joiner, err := l.tryJoin(host.Code(), l.socket(netsim.Link{Delay: 25 * time.Millisecond, MTU: mtu}), p2pnet.Config{})
			if err == nil {
				l.until("the session ends", 10*time.Second, func() bool { return joiner.Err() != nil })
				err = joiner.Err()
			}
			if took := time.Since(start); !strings.Contains(err.Error(), want) || took > 6*time.Second {
				l.Errorf("mtu %d: after %v: %v", mtu, took, err)
			}
		})
	}
}
