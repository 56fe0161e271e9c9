package p2pnet_test

import (
	"errors"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

func TestLateAnswersWaitForRoomAndCountOnce(t *testing.T) {
	inLab(t, func(l *lab) {
		peers := l.party(p2pnet.Config{Limits: p2pnet.Limits{PeerQueue: 64 << 10, Snapshot: 64 << 10}}, 1, nearby)
		fetch := p2pnet.NewCall[int, []byte]("fetch")
		var waiting []func() error
		must(l, fetch.HandleLater(peers[0].Session, func(_ p2pnet.PeerID, size int, answer func([]byte, error) error) {
			waiting = append(waiting, func() error { return answer(make([]byte, size), nil) })
		}))
		var answered, full int
		for size := 30 << 10; size < 30<<10+50; size++ {
			must(l, fetch.Go(peers[1].Session, 1, size, time.Minute, func(data []byte, err error) {
				if err != nil || len(data) != size {
					t.Errorf("asked for %d bytes, and got %d, %v", size, len(data), err)
				}
				answered++
			}))
		}
		l.run(time.Second)
		for _, answer := range waiting {
			err := answer()
			for ; errors.Is(err, p2pnet.ErrQueueFull); err = answer() {
				full++
				l.run(100 * time.Millisecond)
			}
			must(l, err)
			if answer() == nil {
				t.Error("a second answer was taken")
			}
		}
		l.run(5 * time.Second)
		if answered != 50 || full == 0 {
			t.Errorf("%d calls were answered, and the queue was full %d times", answered, full)
		}
	})
}
