package capturefile

import (
	"encoding/binary"
	"math"
	"reflect"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// A sample of a link holds each number of p2pnet.Stats, and the header names them. So a capture
// has the fields that Stats gains later, and builds with different fields read each other's files.

const millionths = 1e6

var statsType = reflect.TypeFor[p2pnet.Stats]()

// columns are the fields of Stats that are not text.
var columns = func() (all []reflect.StructField) {
	for field := range statsType.Fields() {
		if v := reflect.Zero(field.Type); v.CanInt() || v.CanUint() || v.CanFloat() || v.Kind() == reflect.Bool {
			all = append(all, field)
		}
	}
	return all
}()

func columnNames() (names []string) {
	for _, field := range columns {
		names = append(names, field.Name)
	}
	return names
}

func isDuration(v reflect.Value) bool { return v.Type() == reflect.TypeFor[time.Duration]() }

func numberOf(v reflect.Value) uint64 {
	switch {
	case isDuration(v):
		return uint64(max(0, v.Int()/int64(time.Microsecond)))
	case v.CanInt():
		return uint64(max(0, v.Int()))
	case v.CanUint():
		return v.Uint()
	case v.CanFloat():
		return uint64(math.Round(max(0, v.Float()) * millionths))
	case v.Bool():
		return 1
	}
	return 0
}

func setNumber(v reflect.Value, n uint64) {
	switch {
	case isDuration(v):
		v.SetInt(int64(min(n, uint64(maxTime/time.Microsecond))) * int64(time.Microsecond))
	case v.CanInt():
		v.SetInt(int64(min(n, math.MaxInt32)))
	case v.CanUint():
		v.SetUint(n)
	case v.CanFloat():
		v.SetFloat(min(1, float64(n)/millionths))
	default:
		v.SetBool(n != 0)
	}
}

// AppendLinks appends the payload of a LinksEntry.
func AppendLinks(b []byte, links []p2pnet.Stats) []byte {
	for i := range links {
		b = appendBytes(appendBytes(b, links[i].Name), string(links[i].Via))
		link := reflect.ValueOf(&links[i]).Elem()
		for _, field := range columns {
			b = binary.AppendUvarint(b, numberOf(link.Field(field.Index[0])))
		}
	}
	return b
}

// linkParser reads the samples of one file.
type linkParser struct {
	fields []int // of Stats, for each of the file's columns; -1 if there is none
	links  []p2pnet.Stats
}

func newLinkParser(names []string) *linkParser {
	p := new(linkParser)
	for _, name := range names {
		index := -1
		for _, field := range columns {
			if field.Name == name {
				index = field.Index[0]
			}
		}
		p.fields = append(p.fields, index)
	}
	return p
}

func (p *linkParser) parse(payload []byte) ([]p2pnet.Stats, error) {
	f := fields{rest: payload}
	p.links = p.links[:0]
	for len(f.rest) > 0 && !f.bad {
		p.links = append(p.links, p2pnet.Stats{Name: string(f.bytes()), Via: p2pnet.Via(f.bytes())})
		link := reflect.ValueOf(&p.links[len(p.links)-1]).Elem()
		for _, index := range p.fields {
			if n := f.number(math.MaxUint64); index >= 0 {
				setNumber(link.Field(index), n)
			}
		}
		f.bad = f.bad || len(p.links) > maxPeers
	}
	return p.links, f.err()
}
