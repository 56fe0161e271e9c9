package events

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/fxamacker/cbor/v2"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// Payload has the members in which an event shows data, in the most readable form that fits.
type Payload struct {
	Value      json.RawMessage `json:"value,omitempty"`
	ValueCBOR  []byte          `json:"value_cbor,omitempty"`
	Data       *string         `json:"data,omitempty"`
	DataBase64 []byte          `json:"data_base64,omitempty"`
}

// DescribeData returns the JSON form of a payload. It keeps a copy, since a handler only borrows the data.
func DescribeData(payload p2pnet.Payload) Payload {
	payload.Data = bytes.Clone(payload.Data)
	if payload.Typed {
		if value, err := valueOf(payload.Data); err == nil {
			return Payload{Value: value, ValueCBOR: exactCBOR(payload.Data, value)}
		}
		if CheckCBOR(payload.Data) == nil {
			return Payload{ValueCBOR: payload.Data, DataBase64: payload.Data}
		}
	} else if utf8.Valid(payload.Data) {
		return Payload{Data: new(string(payload.Data))}
	}
	return Payload{DataBase64: payload.Data}
}

// String is the whole payload: JSON, text or hexadecimal.
func (d Payload) String() string {
	switch {
	case d.Value != nil:
		return string(d.Value)
	case d.Data != nil:
		return *d.Data
	}
	return fmt.Sprintf("%x", d.DataBase64)
}

// DescribeVariable returns any value as JSON and, where that loses something, as CBOR too.
// CBOR that has no JSON form becomes a string in CBOR's own notation.
func DescribeVariable(value []byte) (shown json.RawMessage, exact []byte) {
	if value == nil {
		return json.RawMessage("null"), nil
	}
	shown, err := valueOf(value)
	if err != nil {
		notation, err := cbor.Diagnose(value)
		if err != nil {
			notation = fmt.Sprintf("h'%x'", value)
		}
		shown, _ = json.Marshal(notation) // a string always encodes
	}
	return shown, bytes.Clone(exactCBOR(value, shown))
}

// valueOf shows any CBOR as JSON. Bytes become base64, keys become strings, and
// numbers that JSON lacks become "NaN", "+Inf" and "-Inf".
func valueOf(data []byte) (json.RawMessage, error) {
	var value any
	if err := codec.Unmarshal(data, &value); err != nil {
		return nil, err
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(fitForJSON(value))
	return bytes.TrimSpace(text.Bytes()), err
}

func fitForJSON(value any) any {
	switch v := value.(type) {
	case []any:
		for i := range v {
			v[i] = fitForJSON(v[i])
		}
	case map[any]any:
		object := make(map[string]any, len(v))
		for key, member := range v {
			name := strings.ToValidUTF8(fmt.Sprint(fitForJSON(key)), "\ufffd")
			member = fitForJSON(member)
			// Keys such as 1 and "1" get one name. The choice between them must not depend on the map's order.
			if other, taken := object[name]; !taken || fmt.Sprintf("%#v", member) < fmt.Sprintf("%#v", other) {
				object[name] = member
			}
		}
		return object
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return fmt.Sprint(v)
		}
	case cbor.ByteString:
		return fmt.Sprintf("%x", string(v))
	case cbor.Tag:
		return fitForJSON(v.Content)
	case big.Int:
		return &v
	case time.Time:
		return v.UTC().Format(time.RFC3339Nano)
	}
	return value
}

// CBOROf turns JSON into the payload that a game's typed event would carry.
// Whole numbers become integers, which decode into a float field too.
func CBOROf(text []byte) (cbor.RawMessage, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
		return nil, errors.New("not JSON: it is empty")
	} else if err != nil {
		return nil, fmt.Errorf("not JSON: %w", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("not JSON: more follows the value")
	}
	value, err := fitForCBOR(value)
	if err != nil {
		return nil, err
	}
	return codec.Marshal(value)
}

func fitForCBOR(value any) (_ any, err error) {
	switch v := value.(type) {
	case []any:
		for i := 0; i < len(v) && err == nil; i++ {
			v[i], err = fitForCBOR(v[i])
		}
	case map[string]any:
		for key := range v {
			if v[key], err = fitForCBOR(v[key]); err != nil {
				break
			}
		}
	case json.Number:
		if whole, ok := new(big.Int).SetString(string(v), 10); ok {
			return whole, nil
		}
		f, err := v.Float64()
		if err != nil {
			return nil, fmt.Errorf("the number %.40s is out of range", v)
		}
		if f == math.Trunc(f) && math.Abs(f) <= 1<<53 {
			return int64(f), nil
		}
		return f, nil
	}
	return value, err
}

// exactCBOR returns data if shown, its JSON form, would not turn back into the same bytes, and otherwise nil.
func exactCBOR(data []byte, shown json.RawMessage) []byte {
	if back, err := CBOROf(shown); err == nil && bytes.Equal(back, data) {
		return nil
	}
	return data
}

// CheckCBOR refuses data that is not exactly one CBOR value.
func CheckCBOR(data []byte) error {
	if err := codec.Unmarshal(data, new(cbor.RawMessage)); err != nil {
		return fmt.Errorf("not one CBOR value: %w", err)
	}
	return nil
}

// ChooseValue reads a value that a command gives as JSON, as CBOR or, as an event shows it, as both.
// Both must then agree, or a program that edited one of them would see its edit ignored.
func ChooseValue(shown json.RawMessage, exact []byte) ([]byte, error) {
	if exact == nil {
		return CBOROf(shown)
	}
	if err := CheckCBOR(exact); err != nil {
		return nil, err
	}
	var given, expected any
	described, _ := DescribeVariable(exact)
	if shown != nil && (json.Unmarshal(shown, &given) != nil || json.Unmarshal(described, &expected) != nil || !reflect.DeepEqual(given, expected)) {
		return nil, errors.New("the value differs from its CBOR form; give only the one that you changed")
	}
	return exact, nil
}
