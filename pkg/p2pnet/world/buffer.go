package world

import (
	"cmp"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
)

const (
	defaultRate          = 20
	defaultLag           = 2
	defaultExtrapolation = 250 * time.Millisecond

	maxBuffered = 256
	maxLag      = time.Second            // the most that a slow stream adds to the delay
	slewTime    = 500 * time.Millisecond // a change of delay is spread over at least this long
	blendTime   = 150 * time.Millisecond // a wrong guess fades over this long
)

// Sample is where something was at one time.
type Sample struct {
	Time time.Duration // on the sender's clock; in a World, the session's
	Pose geom.Pose
	Cut  bool // it jumped here: nothing is drawn between the sample before and this one
	Rest bool // it stopped here: nothing is extrapolated from this sample
}

// Mode says how a drawn pose was arrived at.
type Mode uint8

const (
	// Resting is a pose that does not change.
	Resting Mode = iota
	// Interpolating is a pose between two samples.
	Interpolating
	// Extrapolating is a guess beyond the last sample.
	Extrapolating
)

// String returns "resting", "interpolating" or "extrapolating".
func (m Mode) String() string {
	switch m {
	case Interpolating:
		return "interpolating"
	case Extrapolating:
		return "extrapolating"
	}
	return "resting"
}

// Motion is what to draw now, and how it came about.
type Motion struct {
	Pose     geom.Pose
	Time     time.Duration // the render time: the moment that Pose shows, on the samples' clock
	Delay    time.Duration // how far Time is behind the present
	Buffered int           // samples that are still ahead of Time
	Mode     Mode
	Received uint64 // samples so far
}

// Buffer turns samples that arrive late, unevenly or not at all into smooth motion. A World keeps one for
// each copy that moves; it is just as usable alone. The zero value is ready to use.
//
// It measures how old samples are when they arrive, so the sender's clock need not agree with the
// receiver's, and draws Lag samples behind that, plus the jitter that it sees.
type Buffer struct {
	Interval      time.Duration // the time between samples, until it has been measured; 0 means 50 ms
	Lag           float64       // how many samples to stay behind; 0 means 2
	Extrapolation time.Duration // how far to guess beyond the last sample; 0 means 250 ms, negative never

	samples []Sample

	// The delay moves from one value to the next gradually, so that time never jumps.
	delay, target, slewFrom time.Duration

	// What was drawn, relative to what should have been, when a guess turned out wrong.
	blendUntil time.Duration
	wrong      geom.Pose

	// Drawing needs none of these, so they come last and stay out of the cache.
	received uint64
	ages     window // of the stream's samples, on arrival
	gaps     window // between them
	interval time.Duration
}

// Add takes a sample that arrived at now. One that is older than the latest, or not finite, is ignored.
// One with the latest's time replaces it. A Cut is never too old.
func (b *Buffer) Add(s Sample, now time.Duration) {
	if !s.Pose.IsFinite() {
		return
	}
	s.Pose.Rot = s.Pose.Rot.Unit()
	if len(b.samples) == 0 {
		b.start(s, now)
		return
	}
	last := b.last()
	if s.Cut {
		s.Time = max(s.Time, last.Time+1)
	}
	if s.Time < last.Time {
		return
	}

	overrun := now-b.delayAt(now) > last.Time
	var drawn geom.Pose
	if overrun {
		drawn = b.At(now).Pose
	}
	if s.Time == last.Time {
		s.Cut = last.Cut
		b.samples[len(b.samples)-1] = s
	} else {
		b.extend(last, s, now)
	}
	if s.Cut {
		b.blendUntil = now
	} else if overrun {
		right, _ := b.poseAt(now - b.delayAt(now))
		b.wrong = geom.Pose{Pos: drawn.Pos.Sub(right.Pos), Rot: drawn.Rot.Mul(right.Rot.Inverse())}
		b.blendUntil = now + blendTime
	}
}

// At returns what to draw at now, which is on the same clock as Add's.
func (b *Buffer) At(now time.Duration) Motion {
	m := Motion{Delay: b.delayAt(now), Received: b.received}
	m.Time = now - m.Delay
	m.Pose, m.Mode = b.drawn(now, m.Time)
	m.Buffered = len(b.samples) - b.firstAfter(m.Time)
	return m
}

// drawn is the pose at the render time, with what is left of a wrong guess.
func (b *Buffer) drawn(now, render time.Duration) (pose geom.Pose, mode Mode) {
	if len(b.samples) == 0 {
		return geom.Pose{Rot: geom.Identity()}, Resting
	}
	pose, mode = b.poseAt(render)
	if left := b.blendUntil - now; left > 0 && left <= blendTime {
		wrong := geom.Pose{}.Lerp(b.wrong, float64(left)/float64(blendTime))
		pose = geom.Pose{Pos: pose.Pos.Add(wrong.Pos), Rot: wrong.Rot.Mul(pose.Rot)}
	}
	return pose, mode
}

func (b *Buffer) last() Sample { return b.samples[len(b.samples)-1] }

func (b *Buffer) start(s Sample, now time.Duration) {
	b.interval = cmp.Or(b.Interval, time.Second/defaultRate)
	for range 3 { // so that one odd gap does not become the estimate
		b.gaps.add(b.interval)
	}
	b.samples = append(b.samples, s)
	b.received = 1
	b.target = b.lag()
	if !s.Rest {
		b.target += now - s.Time
	}
	b.delay, b.slewFrom, b.blendUntil = b.target, now, now
}

// extend appends s, which is newer than last.
func (b *Buffer) extend(last, s Sample, now time.Duration) {
	b.received++
	b.delay, b.slewFrom = b.delayAt(now), now
	b.trim(now - b.delay)

	gap, age := s.Time-last.Time, now-s.Time
	paused := gap > max(time.Second, 4*b.interval) || last.Rest && gap > 3*b.interval
	if paused && !s.Cut {
		// It stood still until just now: do not spread its first step over the whole pause.
		b.samples = append(b.samples, Sample{Time: s.Time - b.interval, Pose: last.Pose, Rest: true})
	}
	b.samples = append(b.samples, s)
	if s.Cut {
		return
	}

	if !last.Rest {
		b.gaps.add(min(gap, maxLag))
		b.interval, _ = b.gaps.spread()
	}
	if !s.Rest { // a last sample is held back, or resent, so its age says little about the link
		b.ages.add(age)
		usual, jitter := b.ages.spread()
		b.target = usual + jitter + b.lag()
	}
	switch {
	case b.delay > b.target+maxLag:
		b.delay = b.target
	case last.Rest || paused:
		// While it stands still, the delay can grow at once without anybody seeing.
		b.delay = max(b.delay, min(max(b.target, age+b.interval), now-last.Time))
	}
}

func (b *Buffer) lag() time.Duration {
	return min(time.Duration(cmp.Or(b.Lag, defaultLag)*float64(b.interval)), max(maxLag, b.interval+b.interval/4))
}

// delayAt never changes by more than half a second each second, so render time always moves forwards.
func (b *Buffer) delayAt(now time.Duration) time.Duration {
	change := b.target - b.delay
	done := float64(now-b.slewFrom) / float64(max(slewTime, 2*change.Abs()))
	return b.delay + time.Duration(float64(change)*min(max(done, 0), 1))
}

// trim forgets the samples that can no longer be drawn.
func (b *Buffer) trim(render time.Duration) {
	if old := max(b.firstAfter(render)-1, len(b.samples)-maxBuffered); old > 0 {
		b.samples = slices.Delete(b.samples, 0, old)
	}
}

func (b *Buffer) firstAfter(t time.Duration) int {
	i := 0
	for i < len(b.samples) && b.samples[i].Time <= t {
		i++
	}
	return i
}

func (b *Buffer) poseAt(t time.Duration) (geom.Pose, Mode) {
	next := b.firstAfter(t)
	if next == 0 {
		return b.samples[0].Pose, Resting
	}
	from := &b.samples[next-1]
	if next < len(b.samples) {
		if to := &b.samples[next]; !to.Cut && to.Pose != from.Pose {
			return blend(from, to, t), Interpolating
		}
		return from.Pose, Resting
	}
	// A single step from rest may have been a jump, and says nothing about speed.
	if next < 2 || from.Rest || from.Cut || b.samples[next-2].Rest || b.Extrapolation < 0 {
		return from.Pose, Resting
	}
	if limit := from.Time + cmp.Or(b.Extrapolation, defaultExtrapolation); t > limit {
		return blend(&b.samples[next-2], from, limit), Resting
	}
	return blend(&b.samples[next-2], from, t), Extrapolating
}

func blend(from, to *Sample, t time.Duration) geom.Pose {
	return from.Pose.Lerp(to.Pose, float64(t-from.Time)/float64(to.Time-from.Time))
}

// window holds the last few measurements, in order of arrival and of size.
type window struct {
	recent, sorted [15]time.Duration
	count, next    int
}

func (w *window) add(d time.Duration) {
	sorted := w.sorted[:w.count]
	if w.count == len(w.recent) {
		oldest := slices.Index(sorted, w.recent[w.next])
		sorted = slices.Delete(sorted, oldest, oldest+1)
	}
	at, _ := slices.BinarySearch(sorted, d)
	w.count = len(slices.Insert(sorted, at, d))
	w.recent[w.next] = d
	w.next = (w.next + 1) % len(w.recent)
}

// spread returns the median, and how far all but the largest measurement reach above it.
func (w *window) spread() (median, above time.Duration) {
	median = w.sorted[(w.count-1)/2]
	return median, w.sorted[max(w.count-2, 0)] - median
}
