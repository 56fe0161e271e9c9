package bridge

import (
	"bytes"
	"math"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

func TestWhatAnEventShowsCanBeSentBack(t *testing.T) {
	type point struct{ X, Y int }
	for _, c := range []struct {
		value any
		shown string
		exact bool
	}{
		{map[string]any{"hp": 7, "speed": 1.5, "tags": []string{"é"}}, `{"hp":7,"speed":1.5,"tags":["é"]}`, false},
		{uint64(math.MaxUint64), `18446744073709551615`, false},
		{map[p2pnet.PeerID]int{2: 5}, `{"2":5}`, true},
		{map[any]int{1: 5, "1": 6}, `{"1":5}`, true},
		{struct{ B []byte }{[]byte{1, 2}}, `{"B":"AQI="}`, true},
		{math.Inf(1), `"+Inf"`, true},
		{math.NaN(), `"NaN"`, true},
		{math.Copysign(0, -1), `-0`, true},
		{1e20, `100000000000000000000`, true},
		{2.0, `2`, true},
		{struct{ Name string }{"caf\xc3"}, `{"Name":"caf\ufffd"}`, true},
		{cbor.Tag{Number: 1000, Content: 1}, `1`, true},
		{map[point]bool{{1, 2}: true}, ``, true},
	} {
		data, err := codec.Marshal(c.value)
		if err != nil {
			t.Fatal(err)
		}
		fields := events.DescribeData(p2pnet.Payload{Typed: true, Data: data})
		if string(fields.Value) != c.shown || (fields.ValueCBOR != nil) != c.exact {
			t.Errorf("%#v is shown as %s and %x", c.value, fields.Value, fields.ValueCBOR)
		}
		back, err := rpcArgs{Value: fields.Value, ValueCBOR: fields.ValueCBOR, DataBase64: fields.DataBase64}.payload()
		if err != nil || !back.Typed || !bytes.Equal(back.Data, data) {
			t.Errorf("%#v came back from an event as %x, %v", c.value, back.Data, err)
		}
		object := events.DescribeObject(world.State{Vars: map[string][]byte{"v": data}})
		if back, err := events.ChooseValue(object.Vars["v"], object.VarsCBOR["v"]); err != nil || !bytes.Equal(back, data) {
			t.Errorf("%#v came back from an object as %x, %v", c.value, back, err)
		}
	}
}

func TestBoxMayBeWrittenInManyWays(t *testing.T) {
	want := geom.Box{Min: geom.Vec3{X: -1, Y: 0, Z: -2.5}, Max: geom.Vec3{X: 1, Y: 3, Z: 2}}
	for _, text := range []string{"-1 0 -2.5 1 3 2", "1,0,2,-1,3,-2.5", "-1,0,-2.5:1,3,2", "(-1, 0, -2.5)..(1, 3, 2)", "[[-1,0,-2.5],[1,3,2]]"} {
		if got, err := parseBox(text); err != nil || got != want {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "1 2 3", "1 2 3 4 5 6 7", "0 0 0 1 1 inf", "0 0 0 1 1 x"} {
		if got, err := parseBox(text); err == nil {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

func FuzzBox(f *testing.F) {
	f.Add("-1,0,-2.5:1,3,2")
	f.Fuzz(func(t *testing.T, text string) {
		if box, err := parseBox(text); err == nil && !box.Contains(box.Min) {
			t.Errorf("got the box %v", box)
		}
	})
}
