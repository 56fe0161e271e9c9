// Package spelling lists the ways in which keyboards encode one typed secret. "é" is one code
// point on most systems (NFC), and "e" with a combining accent on some (NFD).
package spelling

import (
	"slices"

	"golang.org/x/text/unicode/norm"
)

// All returns text itself, then its NFC and NFD forms where those differ. The last is thus always a normal form.
func All(text string) []string {
	all := []string{text}
	for _, form := range []string{norm.NFC.String(text), norm.NFD.String(text)} {
		if !slices.Contains(all, form) {
			all = append(all, form)
		}
	}
	return all
}
