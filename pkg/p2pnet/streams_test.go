package p2pnet

import (
	"errors"
	"testing"
	"time"
)

func TestForgottenStreamStillDropsWhatIsStale(t *testing.T) {
	var streams receivedStreams
	now, old := time.Unix(0, 0), streamKey{stream: 1}
	streams.advance(now, old, 100)
	now = now.Add(time.Minute)
	streams.advance(now, streamKey{stream: 2}, 200)
	if !streams.trim(now, 1) || len(streams.latest) != 1 {
		t.Fatalf("%d streams are left", len(streams.latest))
	}
	if streams.advance(now, old, 99) || !streams.advance(now, old, 101) {
		t.Error("the forgotten stream is out of order")
	}
}

func TestStreamsNeverExpireTowardsAReleasedHost(t *testing.T) {
	streams, now := sentStreams{permanent: true}, time.Unix(0, 0)
	for n := range uint16(maxStreams) {
		if err := streams.use(now, streamKey{stream: n}); err != nil {
			t.Fatal(err)
		}
	}
	if err := streams.use(now.Add(time.Hour), streamKey{stream: maxStreams}); !errors.Is(err, ErrLimit) {
		t.Errorf("got %v", err)
	}
}
