package command

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/p2pnet/p2pnet/internal/bridge/events"
)

// A condition is a test of one field of an event, such as value.Damage=25 or rtt_ms<100.
type condition struct {
	text     string
	path     []string
	operator string
	equal    []string // any of these, in canonical form
	limit    float64  // of a comparison
	isPeer   func(id float64) bool
}

var (
	// A step of a path is a word, or any text in double quotes.
	conditionForm = regexp.MustCompile(`(?s)^((?:"(?:[^"\\]|\\.)*"|[^"=<>!])+)(!=|<=|>=|=|<|>)(.*)$`)
	pathStep      = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[^".\[\]]+`)
)

func (d *Dispatcher) parseCondition(event, word string) (condition, error) {
	parts := conditionForm.FindStringSubmatch(word)
	if parts == nil {
		return condition{}, fmt.Errorf(`%.40q is neither KEY=VALUE nor a duration; quote a value with spaces, as in text="hi there"`, word)
	}
	return d.newCondition(event, parts[1], parts[2], parts[3])
}

func (d *Dispatcher) newCondition(event, key, operator, value string) (condition, error) {
	c := condition{text: fmt.Sprintf("%.40s%s%.40s", key, operator, value), operator: operator}
	for _, step := range pathStep.FindAllString(key, -1) {
		c.path = append(c.path, unquote(step))
	}
	kind, err := events.FieldKind(event, c.path)
	if err != nil {
		return c, err
	}
	if rest, doubled := strings.CutPrefix(value, "="); doubled && operator == "=" { // == means =, but a text may also start with =
		c.equal, value = []string{canonical(value)}, rest
	}
	if unquote(value) == "$" && kind == events.NumberField {
		value = fmt.Sprint(d.lastID)
	}
	err = c.setValue(kind, value, d.PeerIs)
	return c, err
}

// setValue refuses a value that a field of that kind could never have.
func (c *condition) setValue(kind events.Kind, value string, peerIs func(id uint32, name string) bool) error {
	word := unquote(value)
	number, err := strconv.ParseFloat(word, 64)
	isNumber, numeric := err == nil && !math.IsNaN(number) && !math.IsInf(number, 0), kind == events.NumberField || kind == events.PeerField
	switch ordering := c.operator != "=" && c.operator != "!="; {
	case ordering && !numeric && kind != events.AnyField:
		return fmt.Errorf("%.80s is not a number, so only = and != can compare it", strings.Join(c.path, "."))
	case kind == events.PeerField && !isNumber && !ordering:
		c.isPeer = func(id float64) bool { return peerIs != nil && peerIs(uint32(id), word) }
	case !isNumber && (ordering || numeric):
		return errors.New(c.text + " needs a plain number, without a unit")
	case kind == events.BoolField && word != "true" && word != "false":
		return errors.New(c.text + " needs true or false")
	case numeric:
		c.equal = append(c.equal, canonical(number))
	}
	c.limit, c.equal = number, append(c.equal, canonical(word))
	var parsed any
	if json.Unmarshal([]byte(value), &parsed) == nil {
		c.equal = append(c.equal, canonical(parsed))
	}
	return nil
}

// holds follows the path down from value. A field that is missing meets no condition.
func (c *condition) holds(value any, path []string) bool {
	if len(path) == 0 {
		return c.compare(value)
	}
	step, below := path[0], func(member any) bool { return c.holds(member, path[1:]) }
	switch v := value.(type) {
	case map[string]any:
		for key, member := range v {
			if (step == key || step == events.AnyStep) && below(member) {
				return true
			}
		}
	case []any:
		if step == events.AnyStep {
			return slices.ContainsFunc(v, below)
		}
		i, err := strconv.Atoi(step)
		return err == nil && i >= 0 && i < len(v) && below(v[i])
	}
	return false
}

func (c *condition) compare(value any) bool {
	n, isNumber := value.(float64)
	switch c.operator {
	case "<":
		return isNumber && n < c.limit
	case "<=":
		return isNumber && n <= c.limit
	case ">":
		return isNumber && n > c.limit
	case ">=":
		return isNumber && n >= c.limit
	}
	equal := slices.Contains(c.equal, canonical(value)) || c.isPeer != nil && c.isPeer(n)
	return equal == (c.operator == "=")
}
