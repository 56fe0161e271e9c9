package cmd

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"math"
	"testing"

	"github.com/fxamacker/cbor/v2"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

func TestJSONSurvivesTheTripThroughCBOR(t *testing.T) {
	for _, text := range []string{
		`null`, `true`, `"<é>"`, `-7`, `0.1`, `18446744073709551615`, `123456789012345678901234567890`,
		`{"a":[1,2.5,{"b":null}],"c":{}}`,
	} {
		data, err := cborOf([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if back, err := valueOf(data); err != nil || string(back) != text {
			t.Errorf("%s came back as %s, %v", text, back, err)
		}
	}
}

func TestJSONDecodesIntoAGamesStruct(t *testing.T) {
	type hit struct {
		Damage int
		Force  float32
	}
	data, err := cborOf([]byte(`{"damage": 25.0, "Force": 2}`))
	var got hit
	if err != nil || cbor.Unmarshal(data, &got) != nil || got != (hit{25, 2}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestBadJSONIsRefused(t *testing.T) {
	for _, text := range []string{``, `{`, `1 2`, `[1e999]`, `{"a":1}}`} {
		if _, err := cborOf([]byte(text)); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestCBORThatJSONLacksIsStillShown(t *testing.T) {
	for data, want := range map[string]string{
		"a201f97e0002f9fc00": `{"1":"NaN","2":"-Inf"}`,
		"420102":             `"AQI="`,
		"d82063612f62":       `"a/b"`,
	} {
		raw, _ := hex.DecodeString(data)
		if got, err := valueOf(raw); err != nil || string(got) != want {
			t.Errorf("%s: got %s, %v", data, got, err)
		}
	}
}

func FuzzPayload(f *testing.F) {
	f.Add([]byte("\xa2\x01\xf9\x7e\x00\x41a\xc1\x00"))
	f.Add([]byte(`{"a":[1,2.5e3]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if text, err := valueOf(data); err == nil && !json.Valid(text) {
			t.Fatalf("%x is shown as %s", data, text)
		}
		if _, err := cborOf(data); err == nil && !json.Valid(data) {
			t.Fatalf("%q was accepted", data)
		}
	})
}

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
		fields := describeData(p2pnet.Payload{Typed: true, Data: data})
		if string(fields.Value) != c.shown || (fields.ValueCBOR != nil) != c.exact {
			t.Errorf("%#v is shown as %s and %x", c.value, fields.Value, fields.ValueCBOR)
		}
		back, err := rpcArgs{Value: fields.Value, ValueCBOR: fields.ValueCBOR, DataBase64: fields.DataBase64}.payload()
		if err != nil || !back.Typed || !bytes.Equal(back.Data, data) {
			t.Errorf("%#v came back from an event as %x, %v", c.value, back.Data, err)
		}
		object := describeObject(world.State{Vars: map[string][]byte{"v": data}})
		if back, err := chooseValue(object.Vars["v"], object.VarsCBOR["v"]); err != nil || !bytes.Equal(back, data) {
			t.Errorf("%#v came back from an object as %x, %v", c.value, back, err)
		}
	}
}
