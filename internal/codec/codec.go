// Package codec is the one CBOR dialect of typed payloads, variables and control messages.
package codec

import "github.com/fxamacker/cbor/v2"

// The decoder checks that an item is whole before it allocates, so the counts can be generous.
const (
	maxDepth    = 32
	maxElements = 1 << 20
)

var (
	encoder = must(encoding().EncMode())
	decoder = must(cbor.DecOptions{
		MaxNestedLevels:  maxDepth,
		MaxArrayElements: maxElements,
		MaxMapPairs:      maxElements,
		// A Go string may hold any bytes, and what Marshal wrote must decode.
		UTF8: cbor.UTF8DecodeInvalid,
	}.DecMode())
)

func encoding() cbor.EncOptions {
	opts := cbor.CoreDetEncOptions()
	opts.Time = cbor.TimeRFC3339Nano // the default drops fractions of a second
	return opts
}

func must[T any](mode T, err error) T {
	if err != nil {
		panic(err) // the options are constants
	}
	return mode
}

// Marshal encodes v deterministically: equal values give equal bytes.
func Marshal(v any) ([]byte, error) { return encoder.Marshal(v) }

// Unmarshal decodes data into v, ignoring fields that v does not have.
func Unmarshal(data []byte, v any) error { return decoder.Unmarshal(data, v) }

// Encode returns a []byte as it is, and anything else as CBOR, which typed then says.
func Encode[T any](v T) (data []byte, typed bool, err error) {
	if raw, ok := any(&v).(*[]byte); ok { // a pointer keeps v off the heap, and the bytes in an "any" from passing for raw
		return *raw, false, nil
	}
	data, err = Marshal(v)
	return data, true, err
}
