package cmd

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

	"github.com/fxamacker/cbor/v2"

	"github.com/p2pnet/p2pnet/internal/codec"
)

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

// cborOf turns JSON into the payload that a game's typed event would carry.
// Whole numbers become integers, which decode into a float field too.
func cborOf(text []byte) (cbor.RawMessage, error) {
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
	if back, err := cborOf(shown); err == nil && bytes.Equal(back, data) {
		return nil
	}
	return data
}

func checkCBOR(data []byte) error {
	if err := codec.Unmarshal(data, new(cbor.RawMessage)); err != nil {
		return fmt.Errorf("not one CBOR value: %w", err)
	}
	return nil
}

// chooseValue reads a value that a command gives as JSON, as CBOR or, as an event shows it, as both.
// Both must then agree, or a program that edited one of them would see its edit ignored.
func chooseValue(shown json.RawMessage, exact []byte) ([]byte, error) {
	if exact == nil {
		return cborOf(shown)
	}
	if err := checkCBOR(exact); err != nil {
		return nil, err
	}
	var given, expected any
	if shown != nil && (json.Unmarshal(shown, &given) != nil || json.Unmarshal(variableJSON(exact), &expected) != nil || !reflect.DeepEqual(given, expected)) {
		return nil, errors.New("the value differs from its CBOR form; give only the one that you changed")
	}
	return exact, nil
}
