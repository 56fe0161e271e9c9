package wire

import (
	"reflect"
	"testing"
)

func FuzzEvent(f *testing.F) {
	for _, e := range []event{
		{To: Target[uint32]{Kind: ToOthers}, Name: "hit", Typed: true, Data: []byte{0xf6}},
		{To: Target[uint32]{Kind: ToMany, Many: []uint32{3, 300}}, Channel: Sequenced, Stream: 7, From: 2},
		{To: Target[uint32]{Kind: ToOne, One: 2}, Call: CallTag{CallReply, 5}, From: 9, FromTool: true},
	} {
		e.ID = Hash(e.Name)
		for _, toHost := range []bool{true, false} {
			f.Add(append(e.AppendHeader(nil, toHost, e.Name != ""), e.Data...), toHost, e.Reliable())
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, toHost, reliable bool) {
		var e, again event
		if e.Parse(data, toHost, reliable, nil) != nil {
			return
		}
		header := e.AppendHeader(nil, toHost, e.Name != "")
		if e.Channel != Sequenced {
			e.Stream = 0 // it means nothing there
		}
		if err := again.Parse(append(header, e.Data...), toHost, reliable, nil); err != nil || len(header) > MaxHeader || !reflect.DeepEqual(e, again) {
			t.Errorf("%+v came back as %+v, %v", e, again, err)
		}
	})
}
