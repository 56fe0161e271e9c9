package command

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// A Command is one command, in both its text and its JSON form.
type Command struct {
	name, usage, help string
	prepare           func(arguments) (run func(*Call) error, err error) // only reads the arguments
}

// arguments are what a command is given: the rest of a text line, or the members of a JSON one.
type arguments struct {
	text    string
	members map[string]json.RawMessage // nil for text
}

// Define makes a command whose arguments are the fields of the struct A:
//
//	type moveArgs struct {
//		ID   uint32        `json:"id" arg:"ID"`
//		Pos  [3]float64    `json:"pos" arg:"X Y Z"`
//		Over time.Duration `json:"duration_ms" arg:"[D]"`
//		Rot  *[4]float64   `json:"rot"`
//	}
//
// The arg tag places a field in the text form; without one it is an optional
// JSON member. Brackets make it optional in both forms, and "..." gives it the
// rest of the line. A field may be a string, a number, a bool (on or off), a
// time.Duration (in JSON, milliseconds), an array of numbers, an
// encoding.TextUnmarshaler (in JSON, a string or a number), a json.RawMessage
// (in text, JSON or else a string), or a pointer to one of these, which stays
// nil when it is left out. A name may have two words, such as "zone add"; in
// JSON the second may also be the member "action". An alias tag gives a member a
// second name, and an or tag names a member that may stand in for a required one.
func Define[A any](name, help string, run func(*Call, A) error) Command {
	params := paramsOf(reflect.TypeFor[A]())
	var labels []string
	for _, p := range params {
		if p.label != "" {
			labels = append(labels, strings.Replace(p.label, "...", "", 1))
		}
	}
	c := Command{name: name, usage: strings.Join(labels, " "), help: help}
	c.prepare = func(r arguments) (func(*Call) error, error) {
		var args A
		if r.members != nil {
			if err := fillFromJSON(reflect.ValueOf(&args).Elem(), params, r.members); err != nil {
				return nil, err
			}
		} else if err := fillFromText(reflect.ValueOf(&args).Elem(), params, r.text); err != nil {
			return nil, fmt.Errorf("%w; usage: %s", err, c.synopsis())
		}
		return func(call *Call) error {
			if call.remote() && givesFile(reflect.ValueOf(args), params) {
				return ErrRemoteFile
			}
			return run(call, args)
		}, nil
	}
	return c
}

func (c Command) synopsis() string { return strings.TrimSpace("/" + c.name + " " + c.usage) }

type param struct {
	field  int
	member string
	alias  string
	or     string
	label  string
}

func (p param) required() bool { return p.label != "" && p.label[0] != '[' }

func (p param) name() string { return strings.Trim(p.label, "[].") }

func paramsOf(t reflect.Type) []param {
	params := make([]param, t.NumField())
	for i := range params {
		tag := t.Field(i).Tag
		params[i] = param{i, tag.Get("json"), cmp.Or(tag.Get("alias"), tag.Get("json")), tag.Get("or"), tag.Get("arg")}
	}
	return params
}

func fillFromText(args reflect.Value, params []param, text string) error {
	for _, p := range params {
		text = strings.TrimLeft(text, blanks)
		if p.label == "" || (text == "" && !p.required()) {
			continue
		}
		field := settable(args.Field(p.field))
		for i, name := range strings.Fields(p.name()) {
			var word string
			if strings.Contains(p.label, "...") {
				word, text = text, ""
			} else {
				word, text = cutWord(text)
				word = unquote(word)
			}
			if word == "" {
				return fmt.Errorf("%s is missing", name)
			}
			target := field
			if field.Kind() == reflect.Array {
				target = field.Index(i)
			}
			if err := setText(target, word); err != nil {
				return fmt.Errorf("bad %s %.40q: %w", name, word, err)
			}
		}
	}
	if extra, _ := cutWord(text); extra != "" {
		return fmt.Errorf("unexpected %.40q", extra)
	}
	return nil
}

func fillFromJSON(args reflect.Value, params []param, members map[string]json.RawMessage) error {
	for _, member := range slices.Sorted(maps.Keys(members)) {
		if !slices.ContainsFunc(params, func(p param) bool { return p.member == member || p.alias == member }) {
			return fmt.Errorf("unknown argument %.40q", member)
		}
	}
	for _, p := range params {
		raw, given := members[p.member]
		if !given {
			raw, given = members[p.alias]
		}
		field := args.Field(p.field)
		if !given || (string(raw) == "null" && field.Type() != reflect.TypeFor[json.RawMessage]()) {
			if p.required() && members[p.or] == nil {
				return fmt.Errorf("%q is missing", p.member)
			}
		} else if err := setJSON(settable(field), raw); err != nil {
			return fmt.Errorf("bad %q: %w", p.member, err)
		}
	}
	return nil
}

func settable(field reflect.Value) reflect.Value {
	if field.Kind() != reflect.Pointer {
		return field
	}
	field.Set(reflect.New(field.Type().Elem()))
	return field.Elem()
}

func setText(field reflect.Value, word string) (err error) {
	switch target := field.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(word))
	case *json.RawMessage:
		word = strings.TrimRight(word, blanks)
		*target = json.RawMessage(word)
		if !json.Valid(*target) {
			*target, err = json.Marshal(word)
		}
		return err
	case *time.Duration:
		if *target, err = time.ParseDuration(word); err != nil || *target < 0 {
			return errors.New("expected a duration such as 500ms or 2s")
		}
		return nil
	case *bool:
		on, known := map[string]bool{"on": true, "true": true, "off": false, "false": false}[strings.ToLower(word)]
		*target = on
		if !known {
			return errors.New("expected on or off")
		}
		return nil
	}
	if field.Kind() == reflect.String {
		field.SetString(word)
		return nil
	}
	return setNumber(field, word)
}

func setNumber(field reflect.Value, word string) error {
	n, err := strconv.ParseFloat(word, 64)
	switch whole := n == math.Trunc(n) && math.Abs(n) <= 1<<53; {
	case err != nil || math.IsNaN(n) || math.IsInf(n, 0):
		return errors.New("expected a number")
	case field.CanFloat() && !field.OverflowFloat(n):
		field.SetFloat(n)
	case field.CanInt() && whole && !field.OverflowInt(int64(n)):
		field.SetInt(int64(n))
	case field.CanUint() && whole && n >= 0 && !field.OverflowUint(uint64(n)):
		field.SetUint(uint64(n))
	case n != math.Trunc(n):
		return errors.New("expected a whole number")
	default:
		return errors.New("the number is out of range")
	}
	return nil
}

// A listUnmarshaler is an encoding.TextUnmarshaler that takes a JSON list too.
type listUnmarshaler interface {
	UnmarshalList(items []json.RawMessage) error
}

func setJSON(field reflect.Value, raw json.RawMessage) error {
	if target, ok := field.Addr().Interface().(*json.RawMessage); ok {
		*target = raw
		return nil
	}
	if list, ok := field.Addr().Interface().(listUnmarshaler); ok && raw[0] == '[' {
		var items []json.RawMessage
		return cmp.Or(json.Unmarshal(raw, &items), list.UnmarshalList(items))
	}
	if field.Kind() == reflect.Array {
		var items []json.RawMessage
		if json.Unmarshal(raw, &items) != nil || len(items) != field.Len() {
			return fmt.Errorf("expected a list of %d numbers", field.Len())
		}
		for i, item := range items {
			if err := setJSON(field.Index(i), item); err != nil {
				return err
			}
		}
		return nil
	}
	word := string(raw)
	switch {
	case raw[0] == '"' && field.Kind() != reflect.Slice:
		if err := json.Unmarshal(raw, &word); err != nil {
			return err
		}
	case field.Kind() == reflect.Map || field.Kind() == reflect.Slice:
		return json.Unmarshal(raw, field.Addr().Interface())
	case raw[0] == '{' || raw[0] == '[':
		return errors.New("expected a single value")
	case field.Type() == reflect.TypeFor[time.Duration]():
		word = plainNumber(word) + "ms"
	case field.Kind() != reflect.String:
		word = plainNumber(word)
	}
	return setText(field, word)
}

// plainNumber turns 1.0 into 1 and 1e3 into 1000, since some languages write whole numbers that way.
func plainNumber(word string) string {
	if n, err := strconv.ParseFloat(word, 64); err == nil && strings.ContainsAny(word, ".eE") {
		return strconv.FormatFloat(n, 'f', -1, 64)
	}
	return word
}

// blanks include the no-break space of a line copied from a web page.
const blanks = " \t\u00a0"

// cutWord splits text at its first blank outside double quotes.
func cutWord(text string) (word, rest string) {
	text = strings.TrimLeft(text, blanks)
	quoted, escaped := false, false
	for i, c := range text {
		switch {
		case escaped:
			escaped = false
		case c == '"':
			quoted = !quoted
		case c == '\\':
			escaped = quoted
		case !quoted && strings.ContainsRune(blanks, c):
			return text[:i], text[i+utf8.RuneLen(c):]
		}
	}
	return text, ""
}

func unquote(word string) string {
	if inner, err := strconv.Unquote(word); err == nil && word[0] == '"' {
		return inner
	}
	return word
}
