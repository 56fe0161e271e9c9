package ui

import (
	"strings"

	"github.com/clipperhouse/displaywidth"
)

// styled measures text in which colour codes take no room.
var styled = displaywidth.Options{ControlSequences: true}

// Width returns the columns that one line of text takes.
func (t Text) Width() int { return styled.String(string(t)) }

// Cut shortens one line of text to at most that many columns, and keeps the code that ends a colour.
func (t Text) Cut(columns int) Text { return Text(styled.TruncateString(string(t), columns, "…")) }

// Fill puts as many words on each line as fit in that many columns, and at least one.
func Fill(words []Text, columns int) (lines []Text) {
	used := 0
	for _, word := range words {
		used += 1 + word.Width()
		if len(lines) > 0 && used <= columns {
			lines[len(lines)-1] += " " + word
		} else {
			lines, used = append(lines, word), word.Width()
		}
	}
	return lines
}

// FillText is Fill for the words of a plain text.
func FillText(text string, width int) []Text {
	var words []Text
	for word := range strings.FieldsSeq(text) {
		words = append(words, Escape(word))
	}
	return Fill(words, width)
}
