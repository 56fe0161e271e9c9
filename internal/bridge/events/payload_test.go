package events

import (
	"encoding/hex"
	"encoding/json"
	"testing"

	"github.com/fxamacker/cbor/v2"
)

func TestJSONSurvivesTheTripThroughCBOR(t *testing.T) {
	for _, text := range []string{
		`null`, `true`, `"<é>"`, `-7`, `0.1`, `18446744073709551615`, `123456789012345678901234567890`,
		`{"a":[1,2.5,{"b":null}],"c":{}}`,
	} {
		data, err := CBOROf([]byte(text))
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
	data, err := CBOROf([]byte(`{"damage": 25.0, "Force": 2}`))
	var got hit
	if err != nil || cbor.Unmarshal(data, &got) != nil || got != (hit{25, 2}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestBadJSONIsRefused(t *testing.T) {
	for _, text := range []string{``, `{`, `1 2`, `[1e999]`, `{"a":1}}`} {
		if _, err := CBOROf([]byte(text)); err == nil {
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
	f.Add([]byte("\xa1\x81\x01\x02"))
	f.Add([]byte("\x61\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if text, err := valueOf(data); err == nil && !json.Valid(text) {
			t.Fatalf("%x is shown as %s", data, text)
		}
		if shown, _ := DescribeVariable(data); !json.Valid(shown) {
			t.Fatalf("%x is shown as %s", data, shown)
		}
		if _, err := CBOROf(data); err == nil && !json.Valid(data) {
			t.Fatalf("%q was accepted", data)
		}
	})
}
