package world

import (
	"encoding/hex"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
)

func TestRotationsPackAlikeForEitherSignAndLoseLittle(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	rotations := []geom.Quat{{X: 0.5, Y: -0.5, Z: 0.5, W: -0.5}, {X: 1, Y: 1}, {X: -1, W: 1}}
	for range 10000 {
		rotations = append(rotations, geom.Quat{X: random.NormFloat64(), Y: random.NormFloat64(), Z: random.NormFloat64(), W: random.NormFloat64()})
	}
	for _, q := range rotations {
		if packRot(q) != packRot(geom.Quat{X: -q.X, Y: -q.Y, Z: -q.Z, W: -q.W}) {
			t.Fatalf("%v and its negation pack differently", q)
		}
		if off := unpackRot(packRot(q)).Angle(q) * 180 / math.Pi; off > 0.3 {
			t.Fatalf("%v came back %.2f degrees off", q, off)
		}
	}
	if got := unpackRot(packRot(geom.Identity())); got != geom.Identity() {
		t.Errorf("identity came back as %v", got)
	}
}

// documentedBatch is the example in docs/spec/world.md.
const documentedBatch = "8001b81700e703d00f" + "69ac02000000" + "5ff7fdff"

func TestSamplesHaveTheDocumentedBytes(t *testing.T) {
	want := []streamed{
		{1, 0, Sample{Time: 1000 * ms, Pose: geom.Pose{Pos: geom.Vec3{X: 1.5, Z: -0.244}, Rot: geom.Identity()}}},
		{300, 9, Sample{Time: 1000 * ms, Pose: geom.Pose{Rot: geom.Quat{Y: 1}}, Rest: true}},
	}
	var b batch
	for _, s := range want {
		b.add(appendSample(nil, s.id, s.rounded()), s.Time.Milliseconds())
	}
	if got := hex.EncodeToString(b.data); got != documentedBatch {
		t.Errorf("packed as %s", got)
	}
	var got []streamed
	if err := readSamples(b.data, func(s streamed) { got = append(got, s) }); err != nil || len(got) != 2 || got[0] != want[0] || got[1] != want[1] {
		t.Errorf("read %+v, %v", got, err)
	}
}

func FuzzSamples(f *testing.F) {
	seed, _ := hex.DecodeString(documentedBatch)
	f.Add(seed)
	f.Add(seed[:7])
	f.Fuzz(func(t *testing.T, data []byte) {
		var b Buffer
		_ = readSamples(data, func(s streamed) {
			if exact := poseOf(s.Sample); exact.check() != nil {
				t.Fatalf("read %+v", s)
			}
			if b.Add(s.Sample, s.Time); !b.At(s.Time + 200*ms).Pose.IsFinite() {
				t.Fatalf("%+v cannot be drawn", s)
			}
		})
	})
}

func TestTimesKeepTheirMillisecondsAfterMonths(t *testing.T) {
	want := []time.Duration{60*24*time.Hour + ms, 60*24*time.Hour - 49*ms, 60*24*time.Hour - 49*ms}
	var b batch
	for _, at := range want {
		b.add(appendSample(nil, 1, streamed{}.rounded()), at.Milliseconds())
	}
	var got []time.Duration
	if err := readSamples(b.data, func(s streamed) { got = append(got, s.Time) }); err != nil || !slices.Equal(got, want) {
		t.Errorf("read %v, %v", got, err)
	}
}
