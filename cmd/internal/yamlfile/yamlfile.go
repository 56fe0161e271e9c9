// Package yamlfile reads YAML as nodes, which keep their lines and their text as written.
package yamlfile

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/p2pnet/p2pnet/cmd/internal/textio"
)

const maxSize = 1 << 20

// Read passes the top node of each document in r to visit.
func Read(r io.Reader, visit func(*yaml.Node) error) error {
	limited := &io.LimitedReader{R: r, N: maxSize + 1}
	text, err := io.ReadAll(textio.UTF8(limited))
	if err != nil {
		return err
	}
	if limited.N == 0 {
		return errors.New("it is larger than 1 MiB")
	}
	documents, err := parse(string(text))
	if err != nil {
		err = locate(err, string(text))
	}
	for i := 0; i < len(documents) && err == nil; i++ {
		err = visit(documents[i])
	}
	if err != nil {
		return explainBlanks(err, string(text))
	}
	return nil
}

func parse(text string) (tops []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return tops, nil
		} else if err != nil {
			return nil, err
		}
		tops = append(tops, document.Content[0])
	}
}

var errorPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

// locate finds the first line with which the text gives that error. The parser's own number
// is often that of the enclosing block, and for some errors it gives none.
func locate(err error, text string) error {
	ends := lineBreak.FindAllStringIndex(text, -1)
	before := sort.Search(len(ends), func(i int) bool {
		_, partErr := parse(text[:ends[i][1]])
		return partErr != nil && partErr.Error() == err.Error()
	})
	return fmt.Errorf("line %d: %s", before+1, errorPrefix.ReplaceAllString(err.Error(), ""))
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

// Items returns the items of a list, and anything else as a list of one.
func Items(node *yaml.Node) []*yaml.Node {
	if list := Dealias(node); list.Kind == yaml.SequenceNode {
		return list.Content
	}
	return []*yaml.Node{node}
}

// Scalars returns the text of a value, or of each item of a list, without the empty ones.
func Scalars(node *yaml.Node) ([]string, error) {
	var values []string
	for _, item := range Items(node) {
		item = Dealias(item)
		switch {
		case item.Kind != yaml.ScalarNode:
			return nil, fmt.Errorf("line %d: expected a plain value; put it in quotes if it is one", item.Line)
		case item.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(item.Tag, "!!"), item.Anchor != "" && item.Value == "":
			return nil, fmt.Errorf("line %d: a value that starts with ! or & needs quotes", item.Line)
		case !IsEmpty(item):
			values = append(values, item.Value)
		}
	}
	return values, nil
}

// Dealias returns the node that an alias stands for, and any other as it is.
func Dealias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// IsEmpty reports whether no value was written.
func IsEmpty(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Value == "" && node.Style == 0
}

// Key turns MAX_PLAYERS into max-players.
func Key(name string) string {
	return strings.ReplaceAll(strings.ToLower(name), "_", "-")
}
