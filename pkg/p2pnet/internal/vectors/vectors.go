// Package vectors reads the test vectors in the manual, so that tests hold the code to what it says.
package vectors

import (
	"bytes"
	"encoding/hex"
	"os"
	"strings"
	"testing"
)

// Vector maps each keyword of a block to its lines. An indented line continues the one before.
type Vector map[string][]string

// Read returns the blocks of a Markdown file that are fenced with the given info string.
func Read(tb testing.TB, path, info string) []Vector {
	tb.Helper()
	doc, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	var all []Vector
	for _, block := range strings.Split(strings.ReplaceAll(string(doc), "\r", ""), "```"+info+"\n")[1:] {
		block, _, _ = strings.Cut(block, "```")
		v, last := Vector{}, ""
		for line := range strings.Lines(block) {
			key, value, _ := strings.Cut(strings.TrimRight(line, "\n"), " ")
			value = strings.TrimSpace(value)
			if key != "" {
				v[key], last = append(v[key], value), key
			} else if last != "" {
				v[last][len(v[last])-1] += value
			}
		}
		all = append(all, v)
	}
	if len(all) == 0 {
		tb.Fatalf("%s has no %q blocks", path, info)
	}
	return all
}

// Text returns a keyword's first line, or "".
func (v Vector) Text(key string) string {
	if len(v[key]) == 0 {
		return ""
	}
	return v[key][0]
}

// Bytes decodes a keyword's first line from hexadecimal.
func (v Vector) Bytes(tb testing.TB, key string) []byte {
	tb.Helper()
	b, err := hex.DecodeString(v.Text(key))
	if err != nil || len(v[key]) == 0 {
		tb.Fatalf("vector %q is missing or not hexadecimal: %v", key, err)
	}
	return b
}

// Expect fails the test unless a keyword's bytes are got.
func (v Vector) Expect(tb testing.TB, key string, got []byte) {
	tb.Helper()
	if !bytes.Equal(v.Bytes(tb, key), got) {
		tb.Errorf("%s: the manual has %s, and the code gives %x", key, v.Text(key), got)
	}
}
