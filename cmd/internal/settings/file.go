package settings

import (
	"fmt"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/p2pnet/p2pnet/cmd/internal/yamlfile"
)

const maxKeys = 10_000 // aliases can make a small file stand for very many

// An entry is one key of a config file. Its values are the text as written:
// YAML's own guesses would turn the password 007 into 7.
type entry struct {
	section string // a command's name, or empty
	key     string
	values  []string
	line    int
	merged  bool // it came through <<
	reused  bool // an alias refers to its section or, outside a section, to its value
}

func parseFile(file io.Reader) ([]entry, error) {
	r := entryReader{aliased: map[*yaml.Node]bool{}}
	err := yamlfile.Read(file, func(top *yaml.Node) error {
		r.findAliases(top)
		return r.read(entry{}, top, nil)
	})
	if err != nil {
		return nil, err
	}
	return r.entries, nil
}

// An entryReader flattens YAML's mappings, aliases and merge keys into entries.
type entryReader struct {
	entries []entry
	aliased map[*yaml.Node]bool
	keys    int // read so far
}

func (r *entryReader) findAliases(node *yaml.Node) {
	if node.Kind == yaml.AliasNode {
		r.aliased[node.Alias] = true
	}
	for _, child := range node.Content {
		r.findAliases(child)
	}
}

// read adds the keys of mapping to the section that parent names. While merging, taken holds
// the keys that are already set: a mapping's own keys beat merged ones, and an earlier merge a later one.
func (r *entryReader) read(parent entry, mapping *yaml.Node, taken map[string]bool) error {
	if yamlfile.IsEmpty(mapping) {
		return nil
	}
	if mapping.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: expected lines of the form \"key: value\"", mapping.Line)
	}
	if taken == nil {
		taken = map[string]bool{}
	}
	var merges []*yaml.Node
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, name := pair[0], yamlfile.Key(yamlfile.Dealias(pair[0]).Value)
		r.keys++
		switch {
		case r.keys > maxKeys:
			return fmt.Errorf("line %d: more than %d keys; does a << merge the section that holds it?", key.Line, maxKeys)
		case key.Tag == "!!merge":
			merges = append(merges, yamlfile.Items(pair[1])...)
		case !parent.merged || !taken[name]:
			taken[name] = true
			if err := r.readKey(parent, name, key, yamlfile.Dealias(pair[1])); err != nil {
				return err
			}
		}
	}
	parent.merged = true
	for _, source := range merges {
		r.keys++
		if yamlfile.Dealias(source).Kind != yaml.MappingNode {
			return fmt.Errorf("line %d: << takes *NAME, where &NAME marks a group of \"key: value\" lines", source.Line)
		}
		if err := r.read(parent, yamlfile.Dealias(source), taken); err != nil {
			return err
		}
	}
	return nil
}

func (r *entryReader) readKey(parent entry, name string, key, value *yaml.Node) (err error) {
	// Read as a comment, "password: #1" would leave a session open to all.
	if comment := key.LineComment + value.LineComment; yamlfile.IsEmpty(value) && len(comment) > 1 && comment[1] != ' ' {
		return fmt.Errorf("line %d: a value that starts with # needs quotes", key.Line)
	}
	e := parent
	if parent.section == "" {
		e.reused = r.aliased[value] && value.Line >= key.Line
	}
	if value.Kind == yaml.MappingNode && parent.section == "" && name != "" {
		return r.read(entry{section: name, reused: e.reused}, value, nil)
	}
	if value.Kind == yaml.MappingNode {
		return fmt.Errorf("line %d: %q takes a plain value, not keys; to reuse a group of keys write <<: *NAME, and put a value with braces in quotes", key.Line, name)
	}
	e.key, e.line = name, key.Line
	e.values, err = yamlfile.Scalars(value)
	r.keys += len(e.values)
	r.entries = append(r.entries, e)
	return err
}
