package settings

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// ParseStrictly makes a number, duration or switch read what people write, and say
// what it expected: 010 is ten, "yes" is true, and NaN and -1s are refused.
func ParseStrictly(flag *pflag.Flag) {
	if _, done := flag.Value.(strictValue); done {
		return
	}
	switch kind := flag.Value.Type(); kind {
	case "bool":
		flag.Value = strictValue{flag.Value, cleanBool, "true or false"}
	case "duration":
		flag.Value = strictValue{flag.Value, cleanDuration, "a duration such as 500ms, 10s or 2m"}
		if flag.DefValue == "0s" {
			flag.DefValue = "0" // which help knows not to show
		}
	case "float32", "float64":
		flag.Value = strictValue{flag.Value, cleanFloat, "a number"}
	case "int", "int32", "int64":
		flag.Value = strictValue{flag.Value, cleanInt, "a whole number"}
	case "uint16":
		flag.Value = strictValue{flag.Value, cleanInt, "a number from 0 to 65535"}
	case "uint", "uint32", "uint64":
		flag.Value = strictValue{flag.Value, cleanInt, "a whole number that is not negative"}
	}
}

type strictValue struct {
	pflag.Value
	clean    func(string) (string, bool)
	expected string
}

func (h strictValue) Set(text string) error {
	if text, ok := h.clean(strings.TrimSpace(text)); !ok || h.Value.Set(text) != nil {
		return errors.New("expected " + h.expected)
	}
	return nil
}

func cleanBool(text string) (string, bool) {
	text = strings.ToLower(text)
	switch text {
	case "yes", "on":
		return "true", true
	case "no", "off":
		return "false", true
	}
	return text, true
}

func cleanDuration(text string) (string, bool) {
	d, err := time.ParseDuration(text)
	return text, err == nil && d >= 0
}

func cleanFloat(text string) (string, bool) {
	f, err := strconv.ParseFloat(text, 64)
	return text, err == nil && !math.IsNaN(f) && !math.IsInf(f, 0)
}

func cleanInt(text string) (string, bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	return strconv.FormatInt(n, 10), err == nil
}
