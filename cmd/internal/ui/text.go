package ui

import (
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/fatih/color"

	"github.com/p2pnet/p2pnet/internal/bridge/events"
)

// Text is ready for a terminal, and may hold colours and line breaks. Every
// other string that this package is given counts as foreign, and is escaped.
type Text string

// Escape makes control characters and broken UTF-8 visible, so that s can
// neither move the cursor nor forge a line.
func Escape(s string) Text {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, events.IsControl) {
		return Text(s)
	}
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if events.IsControl(r) || (r == utf8.RuneError && size == 1) {
			b.WriteString(strings.Trim(fmt.Sprintf("%+q", s[:size]), `"`))
		} else {
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return Text(b.String())
}

// Sprintf is fmt.Sprintf that escapes every argument but those of type Text.
func Sprintf(format string, args ...any) Text {
	safe := make([]any, len(args))
	for i, arg := range args {
		safe[i] = foreign{arg}
		if _, ok := arg.(Text); ok || reflect.ValueOf(arg).CanInt() {
			safe[i] = arg // a width given with * must stay an int
		}
	}
	return Text(fmt.Sprintf(format, safe...))
}

type foreign struct{ value any }

func (f foreign) Format(state fmt.State, verb rune) {
	fmt.Fprint(state, Escape(fmt.Sprintf(fmt.FormatString(state, verb), f.value)))
}

// Join puts sep between parts.
func Join(parts []Text, sep Text) Text {
	var b strings.Builder
	for i, part := range parts {
		if i > 0 {
			b.WriteString(string(sep))
		}
		b.WriteString(string(part))
	}
	return Text(b.String())
}

// Bold marks what the reader looks for first. Like the other styles it escapes
// v unless that is Text. Output takes styles off again where colour is unwanted.
func Bold(v any) Text { return paint(color.Bold, v) }

// Dim marks detail.
func Dim(v any) Text { return paint(color.Faint, v) }

// Good marks success.
func Good(v any) Text { return paint(color.FgGreen, v) }

// Warn marks what needs attention.
func Warn(v any) Text { return paint(color.FgYellow, v) }

// Bad marks failure.
func Bad(v any) Text { return paint(color.FgRed, v) }

// Accent marks a name.
func Accent(v any) Text { return paint(color.FgCyan, v) }

func paint(attribute color.Attribute, v any) Text {
	style := color.New(attribute)
	style.EnableColor()
	// Unlike Sprint, this ends with the plain reset, the only one that tablewriter knows.
	var b strings.Builder
	style.SetWriter(&b)
	b.WriteString(string(Sprintf("%v", v)))
	style.UnsetWriter(&b)
	return Text(b.String())
}

// Plain returns t without its styles.
func (t Text) Plain() string {
	var b strings.Builder
	for rest := string(t); ; {
		before, style, found := strings.Cut(rest, "\x1b[")
		b.WriteString(before)
		if !found {
			return b.String()
		}
		_, rest, _ = strings.Cut(style, "m")
	}
}
