package command

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/events"
)

const (
	awaitUsage   = "EVENT [CONDITION]... [D]"
	neverUsage   = "EVENT [CONDITION]... D"
	awaitTimeout = 10 * time.Second
)

// A pattern is what an await waits for, or a never forbids.
type pattern struct {
	event      string
	conditions []condition
	duration   *time.Duration
}

func (p *pattern) matches(e *pastEvent) bool {
	if len(p.conditions) == 0 {
		return true
	}
	members := e.members()
	return !slices.ContainsFunc(p.conditions, func(c condition) bool { return !c.holds(members, c.path) })
}

func (p *pattern) String() string {
	var terms []string
	for _, c := range p.conditions {
		terms = append(terms, c.text)
	}
	if terms == nil {
		return p.event + " event"
	}
	return p.event + " event with " + strings.Join(slices.Sorted(slices.Values(terms)), " ")
}

func (d *Dispatcher) readPattern(r arguments, synopsis string) (*pattern, error) {
	if r.members != nil {
		return d.patternOfJSON(r.members)
	}
	event, text := cutWord(r.text)
	if event == "" {
		return nil, errors.New("EVENT is missing; usage: " + synopsis)
	}
	p := &pattern{event: strings.ToLower(event)}
	if err := events.CheckName(p.event); err != nil {
		return nil, err
	}
	for word, rest := cutWord(text); word != ""; word, rest = cutWord(rest) {
		var duration time.Duration
		if setText(reflect.ValueOf(&duration).Elem(), word) == nil {
			p.duration = &duration
			continue
		}
		c, err := d.parseCondition(p.event, word)
		if err != nil {
			return nil, err
		}
		p.conditions = append(p.conditions, c)
	}
	return p, nil
}

func (d *Dispatcher) patternOfJSON(members map[string]json.RawMessage) (*pattern, error) {
	p := new(pattern)
	if json.Unmarshal(members["event"], &p.event) != nil {
		return nil, errors.New(`"event" is missing`)
	}
	err := events.CheckName(p.event)
	add := func(c condition, bad error) { p.conditions, err = append(p.conditions, c), bad }
	for _, key := range slices.Sorted(maps.Keys(members)) {
		var words []string
		switch value := members[key]; {
		case err != nil, key == "event":
		case key == "timeout_ms", key == "duration_ms":
			p.duration = new(time.Duration)
			if bad := setJSON(reflect.ValueOf(p.duration).Elem(), value); bad != nil {
				err = fmt.Errorf("bad %q: %w", key, bad)
			}
		case key != "where":
			add(d.newCondition(p.event, key, "=", string(value)))
		case json.Unmarshal(value, &words) != nil:
			err = errors.New(`bad "where": expected a list of conditions, such as ["rtt_ms<100"]`)
		}
		for i := 0; i < len(words) && err == nil; i++ {
			add(d.parseCondition(p.event, words[i]))
		}
	}
	return p, err
}

func (d *Dispatcher) await(r arguments) (func(*Call) error, error) {
	p, err := d.readPattern(r, "/await "+awaitUsage)
	return func(call *Call) error {
		timeout := awaitTimeout
		if p.duration != nil {
			timeout = max(*p.duration, 1)
		}
		var checked uint64
		call.Await(p.String(), timeout, func() (bool, error) { return d.history.take(p, &checked), nil })
		return nil
	}, err
}

// happened reports whether the arguments of an await name an event that has come already.
func (d *Dispatcher) happened(r arguments) bool {
	p, err := d.readPattern(r, "")
	return err == nil && d.history.take(p, new(uint64))
}

func (d *Dispatcher) never(r arguments) (func(*Call) error, error) {
	p, err := d.readPattern(r, "/never "+neverUsage)
	switch {
	case err != nil, p.duration != nil:
	case r.members != nil:
		err = errors.New(`"duration_ms" is missing`)
	default:
		err = errors.New("the duration D is missing; usage: /never " + neverUsage)
	}
	return func(call *Call) error {
		start := time.Now()
		caught := d.history.watch(p, start.Add(*p.duration))
		call.Await("", 0, func() (bool, error) {
			elapsed := time.Since(start)
			if line := caught(); line != nil {
				return true, fmt.Errorf("there must be no %v for %v, but one came after %v: %.200s",
					p, *p.duration, elapsed.Round(time.Millisecond), bytes.TrimSpace(line))
			}
			return elapsed >= *p.duration, nil
		})
		return nil
	}, err
}
