package events

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/p2pnet/p2pnet/internal/typo"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// A Kind is what a field holds in JSON.
type Kind int

// The kinds.
const (
	OtherField Kind = iota // text, a list or an object
	NumberField
	PeerField // a peer's id
	BoolField
	AnyField // a game's own data
)

// AnyStep stands in a path for every item of a list, or every entry of a map.
const AnyStep = "*"

var typesByName = sync.OnceValue(func() map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for _, e := range all {
		if e.name() != "" {
			types[e.name()] = reflect.TypeOf(e)
		}
	}
	return types
})

// CheckName refuses a name that no event has.
func CheckName(name string) error {
	if typesByName()[name] != nil {
		return nil
	}
	if closest, ok := typo.Closest(name, slices.Sorted(maps.Keys(typesByName()))); ok {
		return fmt.Errorf("unknown event %.40q; did you mean %s?", name, closest)
	}
	return fmt.Errorf("unknown event %.40q; one of the game's own is the event rpc with name=NAME", name)
}

// FieldKind follows a path, such as pos.0 or value.Damage, into the event of that name.
func FieldKind(event string, path []string) (Kind, error) {
	if err := CheckName(event); err != nil {
		return 0, err
	}
	if len(path) == 0 {
		return 0, errors.New("a condition starts with the name of a field")
	}
	t, place := typesByName()[event], "the event "+event
	for i, step := range path {
		if t == reflect.TypeFor[json.RawMessage]() {
			break
		}
		var err error
		if t, err = descend(t, step); err != nil {
			return 0, fmt.Errorf("%s %w", place, err)
		}
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		place = fmt.Sprintf("%.80s in the event %s", strings.Join(path[:i+1], "."), event)
	}
	switch zero := reflect.Zero(t); {
	case t == reflect.TypeFor[json.RawMessage]():
		return AnyField, nil
	case t == reflect.TypeFor[p2pnet.PeerID]():
		return PeerField, nil
	case isText(t):
	case zero.CanInt(), zero.CanUint(), zero.CanFloat():
		return NumberField, nil
	case t.Kind() == reflect.Bool:
		return BoolField, nil
	}
	return OtherField, nil
}

func isText(t reflect.Type) bool {
	return t == reflect.TypeFor[[]byte]() || t.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

func descend(t reflect.Type, step string) (reflect.Type, error) {
	switch kind := t.Kind(); {
	case isText(t):
	case kind == reflect.Map:
		return t.Elem(), nil
	case kind == reflect.Slice, kind == reflect.Array:
		i, err := strconv.ParseUint(step, 10, 31)
		if step != AnyStep && err != nil {
			return nil, fmt.Errorf("is a list: it takes a number from 0, or * for any item, not %.40q", step)
		}
		if kind == reflect.Array && int(i) >= t.Len() {
			return nil, fmt.Errorf("has only the items 0 to %d", t.Len()-1)
		}
		return t.Elem(), nil
	case kind == reflect.Struct:
		return fieldNamed(t, step)
	}
	return nil, fmt.Errorf("is a single value, and has no field %.40q", step)
}

func fieldNamed(t reflect.Type, wanted string) (reflect.Type, error) {
	var names []string
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "-" || !field.IsExported() || field.Anonymous && name == "" {
			continue
		}
		name = cmp.Or(name, field.Name)
		if name == wanted {
			return field.Type, nil
		}
		names = append(names, name)
	}
	return nil, fmt.Errorf("has no field %.40q; it has %s", wanted, cmp.Or(strings.Join(names, ", "), "none"))
}
