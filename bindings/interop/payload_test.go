package interop

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

type item struct {
	Name  string
	Count uint16
}

// everything has a twin in testdata/csharp/Echo.cs.
type everything struct {
	Flag            bool
	Small           int8
	Least           int64
	Most            uint64
	Single          float32
	Reals           []float64
	Text            string
	Bytes           []byte
	Signed          []int8
	Team            uint8
	Absent, Present *int
	Where           geom.Vec3
	Items           []item
	ByNumber        map[int]string
	ByName          map[string][]int
	Span            time.Duration
	When            time.Time
	Renamed         int `cbor:"n"`
	Numbered        int `cbor:"7,keyasint"`
}

func sample() everything {
	return everything{
		Flag: true, Small: -128, Least: math.MinInt64, Most: math.MaxUint64, Single: 0.1,
		Reals: []float64{0, math.Copysign(0, -1), 3, -1.5, 65504, 65520, 0x1p-14, 0x1p-24, 0x3p-24, 0x1p-25, 0.1, 1e300, math.Inf(-1), math.NaN()},
		Text:  "\"é\\\x00🎲\u202e", Bytes: []byte{0, 255}, Signed: []int8{-1}, Team: 1, Present: new(0), Where: geom.Vec3{X: 1, Y: -2.5},
		Items: []item{{"rope", 65535}}, ByNumber: map[int]string{-1: "a", 1000: "b", 2: "c"}, ByName: map[string][]int{"zz": {1}, "a": {}, "bbb": {2}},
		Span: 1500 * time.Microsecond, When: time.Date(2031, 2, 3, 4, 5, 6, 700, time.UTC), Renamed: 24, Numbered: 256,
	}
}

func encode(t *testing.T, value any) cbor.RawMessage {
	t.Helper()
	data, err := codec.Marshal(value)
	must(t, err)
	return data
}

// An echo is a session with the C# peer that answers each call with its request.
type echo struct {
	t       *testing.T
	session *p2pnet.Session
}

func (e echo) expect(name string, request, want any) {
	e.t.Helper()
	got, err := call[cbor.RawMessage](e.t, e.session, csharpID, name, encode(e.t, request))
	if !bytes.Equal(got, encode(e.t, want)) {
		e.t.Errorf("%s of %x\n got %x, error %v\nwant %x", name, encode(e.t, request), got, err, encode(e.t, want))
	}
}

func withEcho(t *testing.T, test func(t *testing.T, e echo)) {
	t.Helper()
	underEachRuntime(t, func(t *testing.T, runtime, checks string) {
		s := newGame(t, host(t)).session
		csharp := start(t, runtime, checks, "echo", s.Code())
		until(t, s, "C#", func() bool {
			_, present := s.Peer(csharpID)
			return present
		})
		test(t, echo{t, s})
		must(t, s.End())
		csharp.succeeds(t)
	})
}

func TestPayloadsComeBackFromCSharpAsTheSameBytes(t *testing.T) {
	t.Parallel()
	withEcho(t, func(t *testing.T, e echo) {
		e.expect("everything", sample(), sample())
		e.expect("any", sample(), sample())

		// Without anything that JSON would lose, a payload reaches C# as JSON and not as CBOR.
		random := rand.New(rand.NewPCG(1, 2))
		plain := []any{uint64(math.MaxUint64), math.MinInt64, sample().Text, map[string]any{"": nil, "b": false}, 5e-324, float32(0.1)}
		var exact []float64
		for range 2000 {
			plain = append(plain, random.NormFloat64()/1000)
			exact = append(exact, math.Ldexp(float64(random.IntN(4096)-2048), random.IntN(50)-40))
		}
		e.expect("any", plain, plain)
		e.expect("any", exact, exact)

		e.expect("hit", map[string]any{"damage": 1, "BY": "me", "unknown": []byte{1}}, hit{1, "me"})
		unsized := p2pnet.Payload{Typed: true, Data: []byte("\xbf\x7f\x61a\x61b\xff\x9f\xd8\x63\x01\xff\xff")} // no lengths, and a tag
		if got, err := call[map[string][]int](t, e.session, csharpID, "any", unsized); len(got) != 1 || !slices.Equal(got["ab"], []int{1}) {
			t.Errorf("CBOR without lengths came back as %v, error %v", got, err)
		}
		for _, data := range [][]byte{{}, []byte("text"), {0xff, 0}} {
			if got, err := call[[]byte](t, e.session, csharpID, "bytes", data); err != nil || !bytes.Equal(got, data) {
				t.Errorf("the bytes %x came back as %x, error %v", data, got, err)
			}
		}

		nilSlices, emptySlices := sample(), sample()
		nilSlices.Items, nilSlices.Bytes, nilSlices.ByName = nil, nil, nil
		emptySlices.Items, emptySlices.Bytes, emptySlices.ByName = []item{}, []byte{}, map[string][]int{}
		e.expect("everything", nilSlices, emptySlices)
	})
}

func TestCSharpRefusesBadPayloadsAndGoesOn(t *testing.T) {
	t.Parallel()
	withEcho(t, func(t *testing.T, e echo) {
		for _, bad := range []any{"text", map[string]any{"Damage": 1.5}, map[string]any{"Damage": 1 << 31}, map[string]any{"By": 1}} {
			_, err := call[hit](t, e.session, csharpID, "hit", bad)
			if _, refused := errors.AsType[*p2pnet.RemoteError](err); !refused {
				t.Errorf("%v as a hit: error %v, want a refusal", bad, err)
			}
		}

		random, accepted, refused := rand.New(rand.NewPCG(3, 4)), 0, 0
		for range 300 {
			data := encode(t, sample())
			for range 1 + random.IntN(2) {
				data[random.IntN(len(data))] = byte(random.Uint32())
			}
			_, err := call[p2pnet.Payload](t, e.session, csharpID, "everything", p2pnet.Payload{Typed: true, Data: data})
			switch _, isRefusal := errors.AsType[*p2pnet.RemoteError](err); {
			case err == nil:
				accepted++
			case isRefusal:
				refused++
			default:
				t.Fatalf("the damaged payload %x: %v", data, err)
			}
		}
		if accepted == 0 || refused == 0 {
			t.Errorf("of the damaged payloads, %d were accepted and %d refused; want some of each", accepted, refused)
		}
	})
}
