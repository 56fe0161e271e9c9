package p2pnet

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestClockFollowsAnOldFastHostSmoothly(t *testing.T) {
	const frame = time.Second / 60
	start, rng := time.Unix(0, 0), rand.New(rand.NewPCG(1, 1))
	host := func(elapsed time.Duration) time.Duration { return 30*24*time.Hour + elapsed + elapsed/5000 } // 200 ppm
	oneWay := func() time.Duration {
		return 20*time.Millisecond + time.Duration(rng.Int64N(int64(10*time.Millisecond)))
	}
	clock := newSessionClock(start)
	clock.set(start, host(-300*time.Millisecond)) // the welcome had to be resent
	var last, nextSample time.Duration
	for elapsed, samples := frame, 0; elapsed < time.Hour; elapsed += frame {
		if elapsed >= nextSample {
			back := oneWay()
			clock.observe(start.Add(elapsed), host(elapsed-back), oneWay()+back)
			if samples, nextSample = samples+1, elapsed+clockInterval; samples < quickClockReadings {
				nextSample = elapsed + tickInterval
			}
		}
		now := clock.read(start.Add(elapsed))
		if elapsed > time.Second && ((now-host(elapsed)).Abs() > 7*time.Millisecond || (now-last-frame).Abs() > frame/50) {
			t.Fatalf("after %v it stepped by %v, and is off by %v", elapsed, now-last, now-host(elapsed))
		}
		last = now
	}
}

func TestClockCatchesUpAtOnceAfterTheMachineSlept(t *testing.T) {
	start := time.Unix(0, 0)
	clock := newSessionClock(start)
	clock.observe(start, time.Minute, time.Millisecond)
	woke := start.Add(time.Second) // the local clock stood still for ten seconds
	clock.observe(woke, time.Minute+11*time.Second, 40*time.Millisecond)
	if got, want := clock.read(woke), time.Minute+11*time.Second+20*time.Millisecond; got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}
