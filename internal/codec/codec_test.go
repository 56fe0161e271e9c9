package codec

import (
	"bytes"
	"testing"
)

func TestBuildsTolerateEachOthersFields(t *testing.T) {
	data, err := Marshal(struct{ Damage, Added int }{25, 1})
	if err != nil {
		t.Fatal(err)
	}
	var old struct{ Damage, Removed int }
	if err := Unmarshal(data, &old); err != nil || old.Damage != 25 {
		t.Fatalf("got %+v, %v", old, err)
	}
}

func TestMapsEncodeInKeyOrder(t *testing.T) {
	data, err := Marshal(map[string]int{"c": 3, "a": 1, "b": 2})
	if want := "\xa3\x61a\x01\x61b\x02\x61c\x03"; err != nil || string(data) != want {
		t.Fatalf("got %x, %v", data, err)
	}
}

func TestHostileItemsAreRefused(t *testing.T) {
	for name, data := range map[string][]byte{
		"deep":      append(bytes.Repeat([]byte{0x81}, maxDepth+1), 0),
		"announced": {0x9a, 0x00, 0x0f, 0xff, 0xff},
	} {
		var v any
		if Unmarshal(data, &v) == nil {
			t.Errorf("%s: decoded", name)
		}
	}
}
