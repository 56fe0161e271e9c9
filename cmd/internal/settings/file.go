package settings

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/p2pnet/p2pnet/cmd/internal/textio"
)

const (
	maxFileSize = 1 << 20
	maxKeys     = 10_000 // aliases can make a small file stand for very many
)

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

func parseFile(r io.Reader) ([]entry, error) {
	limited := &io.LimitedReader{R: r, N: maxFileSize + 1}
	text, err := io.ReadAll(textio.UTF8(limited))
	if err != nil {
		return nil, err
	}
	if limited.N == 0 {
		return nil, errors.New("it is larger than 1 MiB")
	}
	entries, err := parseText(string(text))
	if err != nil {
		return nil, explainBlanks(err, string(text))
	}
	return entries, nil
}

func parseText(text string) ([]entry, error) {
	r := entryReader{aliased: map[*yaml.Node]bool{}}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return r.entries, nil
		} else if err != nil {
			return nil, errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
		}
		r.findAliases(&document)
		if err := r.read(entry{}, document.Content[0], nil); err != nil {
			return nil, err
		}
	}
}

var (
	lineBreak = regexp.MustCompile(`\r\n?|\n`)
	// invisibleMistake is a tab that indents a line or stands for the colon after a key, or a no-break space.
	invisibleMistake = regexp.MustCompile(`^\x{feff}? *(?:-|[\w-]+ *)?\t|^[^#]*\x{a0}`)
)

// explainBlanks adds the causes that one cannot see in an editor.
func explainBlanks(err error, text string) error {
	for i, line := range lineBreak.Split(text, -1) {
		if found := invisibleMistake.FindString(line); strings.HasSuffix(found, "\t") {
			return fmt.Errorf("%w (line %d has a tab, and YAML needs spaces in place of tabs)", err, i+1)
		} else if found != "" {
			return fmt.Errorf("%w (line %d has a no-break space, and YAML needs plain spaces)", err, i+1)
		}
	}
	return err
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
	if isEmpty(mapping) {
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
		key, name := pair[0], keyOf(dealias(pair[0]).Value)
		r.keys++
		switch {
		case r.keys > maxKeys:
			return fmt.Errorf("line %d: more than %d keys; does a << merge the section that holds it?", key.Line, maxKeys)
		case key.Tag == "!!merge":
			merges = append(merges, itemsOf(pair[1])...)
		case !parent.merged || !taken[name]:
			taken[name] = true
			if err := r.readKey(parent, name, key, dealias(pair[1])); err != nil {
				return err
			}
		}
	}
	parent.merged = true
	for _, source := range merges {
		r.keys++
		if dealias(source).Kind != yaml.MappingNode {
			return fmt.Errorf("line %d: << takes *NAME, where &NAME marks a group of \"key: value\" lines", source.Line)
		}
		if err := r.read(parent, dealias(source), taken); err != nil {
			return err
		}
	}
	return nil
}

func (r *entryReader) readKey(parent entry, name string, key, value *yaml.Node) (err error) {
	// Read as a comment, "password: #1" would leave a session open to all.
	if comment := key.LineComment + value.LineComment; isEmpty(value) && len(comment) > 1 && comment[1] != ' ' {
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
	e.values, err = scalars(value)
	r.keys += len(e.values)
	r.entries = append(r.entries, e)
	return err
}

// itemsOf returns the items of a list, and anything else as a list of one.
func itemsOf(node *yaml.Node) []*yaml.Node {
	if list := dealias(node); list.Kind == yaml.SequenceNode {
		return list.Content
	}
	return []*yaml.Node{node}
}

func scalars(node *yaml.Node) ([]string, error) {
	var values []string
	for _, item := range itemsOf(node) {
		item = dealias(item)
		switch {
		case item.Kind != yaml.ScalarNode:
			return nil, fmt.Errorf("line %d: expected a plain value; put it in quotes if it is one", item.Line)
		case item.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(item.Tag, "!!"), item.Anchor != "" && item.Value == "":
			return nil, fmt.Errorf("line %d: a value that starts with ! or & needs quotes", item.Line)
		case !isEmpty(item):
			values = append(values, item.Value)
		}
	}
	return values, nil
}

func dealias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isEmpty(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Value == "" && node.Style == 0
}

// keyOf turns MAX_PLAYERS into max-players.
func keyOf(name string) string {
	return strings.ReplaceAll(strings.ToLower(name), "_", "-")
}
