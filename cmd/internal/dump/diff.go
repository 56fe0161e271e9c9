package dump

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// A subject is what a difference is about: an object, the world itself with the id 0, or another provider.
type subject struct {
	ID       world.ObjectID `json:"id"`
	Provider string         `json:"provider,omitempty"`
}

type differenceEvent struct {
	subject
	Change     string          `json:"change"`
	Field      string          `json:"field,omitempty"`
	Before     json.RawMessage `json:"before,omitempty"`
	After      json.RawMessage `json:"after,omitempty"`
	BeforeCBOR []byte          `json:"before_cbor,omitempty"`
	AfterCBOR  []byte          `json:"after_cbor,omitempty"`
	kind       string
}

// An entry is one subject of a snapshot, split into the fields that are compared.
type entry struct {
	kind   string
	whole  json.RawMessage
	fields map[string]fieldValue
}

type fieldValue struct {
	shown json.RawMessage
	exact []byte // the CBOR, where the JSON loses something
}

// A baseline is the saved snapshot that another is compared with.
type baseline struct {
	path string
	Description
}

// readBaseline returns nil for an empty path.
func readBaseline(path string) (*baseline, error) {
	if path == "" {
		return nil, nil
	}
	_, e, err := readDescribed(path)
	return &baseline{path, e}, err
}

// compare prints how now differs, and fails if it does.
func (b *baseline) compare(out *ui.Output, now Description) error {
	differences, err := diff(b.Description, now)
	if err != nil {
		return err
	}
	for _, d := range differences {
		out.Event("difference", d, d.text(out))
	}
	if len(differences) > 0 {
		return fmt.Errorf("%s from %s", ui.Count(len(differences), "difference"), b.path)
	}
	out.Logf("No difference from %s.", b.path)
	return nil
}

func diff(before, after Description) (all []differenceEvent, err error) {
	old, err := before.entries()
	if err != nil {
		return nil, err
	}
	now, err := after.entries()
	if err != nil {
		return nil, err
	}
	order := func(a, b subject) int { return cmp.Or(cmp.Compare(a.Provider, b.Provider), cmp.Compare(a.ID, b.ID)) }
	for _, s := range keysOfBoth(old, now, order) {
		a, b := old[s], now[s]
		switch {
		case a == nil:
			all = append(all, differenceEvent{subject: s, Change: "added", After: b.whole, kind: b.kind})
		case b == nil:
			all = append(all, differenceEvent{subject: s, Change: "removed", Before: a.whole, kind: a.kind})
		default:
			for _, name := range keysOfBoth(a.fields, b.fields, cmp.Compare) {
				if x, y := a.fields[name], b.fields[name]; !bytes.Equal(x.shown, y.shown) || !bytes.Equal(x.exact, y.exact) {
					all = append(all, differenceEvent{s, "changed", name, x.shown, y.shown, x.exact, y.exact, b.kind})
				}
			}
		}
	}
	return all, nil
}

func keysOfBoth[K comparable, V any](a, b map[K]V, order func(K, K) int) []K {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.SortFunc(keys, order)
	return slices.Compact(keys)
}

// entries splits a snapshot by its JSON form, so that whatever that shows is compared too.
func (e Description) entries() (map[subject]*entry, error) {
	root := &entry{fields: map[string]fieldValue{}}
	root.setVariables(e.Vars, e.VarsCBOR)
	var err error
	if e.Scene != "" {
		err = root.set("scene", e.Scene)
	}
	for _, z := range e.Zones {
		err = cmp.Or(err, root.set("zones."+z.Name, z))
	}
	all := map[subject]*entry{{}: root}
	for _, o := range e.Objects {
		object := &entry{kind: o.Kind}
		err = cmp.Or(err, object.split(o, "vars", "vars_cbor"))
		object.setVariables(o.Vars, o.VarsCBOR)
		all[subject{ID: o.ID}] = object
	}
	for _, f := range e.Providers {
		if f.Name != world.Section || f.Error != "" {
			provider := &entry{}
			err = cmp.Or(err, provider.splitProvider(f))
			all[subject{Provider: f.Name}] = provider
		}
	}
	return all, err
}

func (e *entry) splitProvider(f providerFields) error {
	if f.Lobby != nil {
		return e.split(f.Lobby)
	}
	err := e.split(f, "id", "name", "bytes", "value", "value_cbor")
	var members map[string]json.RawMessage
	// A game's own state is usually a struct, whose members make a shorter report than all of it.
	if f.ValueCBOR == nil && json.Unmarshal(f.Value, &members) == nil && len(members) > 0 {
		for key, value := range members {
			e.fields["value."+key] = fieldValue{shown: value}
		}
	} else {
		e.fields["value"] = fieldValue{f.Value, f.ValueCBOR}
	}
	return err
}

// split makes a field of each member of value's JSON form, but for those that the caller sets itself.
func (e *entry) split(value any, except ...string) (err error) {
	e.fields = map[string]fieldValue{}
	if e.whole, err = marshal(value); err != nil {
		return err
	}
	var members map[string]json.RawMessage
	err = json.Unmarshal(e.whole, &members)
	for key, member := range members {
		if !slices.Contains(except, key) {
			e.fields[key] = fieldValue{shown: member}
		}
	}
	return err
}

func (e *entry) set(name string, value any) error {
	shown, err := marshal(value)
	e.fields[name] = fieldValue{shown: shown}
	return err
}

func (e *entry) setVariables(shown map[string]json.RawMessage, exact map[string][]byte) {
	for key, value := range shown {
		e.fields["vars."+key] = fieldValue{value, exact[key]}
	}
}

// marshal is json.Marshal that leaves <, > and & readable.
func marshal(value any) (json.RawMessage, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(text.Bytes()), err
}

func (d differenceEvent) text(out *ui.Output) ui.Text {
	name := ui.Sprintf("%s %s", d.kind, ui.Bold(d.ID))
	if d.Provider != "" {
		name = "provider " + ui.Bold(d.Provider)
	} else if d.ID == 0 {
		name = "the world"
	}
	switch d.Change {
	case "added":
		return ui.Sprintf("%s %s was added", ui.Good("+"), name)
	case "removed":
		return ui.Sprintf("%s %s was removed", ui.Bad("-"), name)
	}
	side := func(shown json.RawMessage, exact []byte) ui.Text {
		const longest = 60 // columns
		text := ui.Escape(string(shown))
		if shown == nil && exact == nil {
			return ui.Dim("not set")
		} else if bytes.Equal(d.Before, d.After) { // only the CBOR tells the two apart
			if exact == nil {
				exact, _ = events.CBOROf(shown) // the value has no exact form because this works
			}
			text += ui.Dim(fmt.Sprintf(" (CBOR %x)", exact))
		}
		if out.Interactive() {
			return text.Cut(longest)
		}
		return text
	}
	return ui.Sprintf("~ %s: %s was %s, is %s", name, d.Field, side(d.Before, d.BeforeCBOR), side(d.After, d.AfterCBOR))
}
