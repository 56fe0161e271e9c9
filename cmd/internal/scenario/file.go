package scenario

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/p2pnet/p2pnet/cmd/internal/yamlfile"
	"github.com/p2pnet/p2pnet/internal/bridge"
	"github.com/p2pnet/p2pnet/internal/typo"
)

const (
	defaultTimeout = 2 * time.Minute
	maxPeers       = 64
	maxItems       = 100_000 // keys, values and lines; aliases can make a small file stand for very many
	maxText        = 16 << 20
	maxMergeDepth  = 16
)

// A plan is a scenario's file, read and checked.
type plan struct {
	path    string
	dir     string // absolute; where its peers run
	timeout time.Duration
	peers   []*peerPlan
}

func (p *plan) name() string { return strings.TrimSuffix(filepath.Base(p.path), filepath.Ext(p.path)) }

func (p *plan) peer(name string) *peerPlan {
	i := slices.IndexFunc(p.peers, func(peer *peerPlan) bool { return strings.EqualFold(peer.name, name) })
	if i < 0 {
		return nil
	}
	return p.peers[i]
}

// A place is a line of the scenario, or of a script that it names.
type place struct {
	file string
	line int
}

func (p place) String() string { return fmt.Sprintf("%s: line %d", p.file, p.line) }

type mistakeError struct {
	place
	message string
}

func (e mistakeError) Error() string { return fmt.Sprintf("%v: %s", e.place, e.message) }

func (p place) mistake(format string, args ...any) error {
	return mistakeError{p, fmt.Sprintf(format, args...)}
}

// A reader turns one file into a plan.
type reader struct {
	command   func(name string) *cobra.Command
	checkLine bridge.Checker

	plan        *plan
	items, text int // read so far
}

func (r reader) read(path string, file io.Reader) (_ *plan, err error) {
	r.plan = &plan{path: path, timeout: defaultTimeout}
	if r.plan.dir, err = filepath.Abs(filepath.Dir(path)); err != nil {
		return nil, err
	}
	err = yamlfile.Read(file, r.readTop)
	if err == nil && r.plan.peers == nil {
		err = errors.New(`it has no "peers"`)
	}
	if _, placed := errors.AsType[mistakeError](err); err != nil && !placed {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return r.plan, err
}

func (r *reader) at(node *yaml.Node) place { return place{r.plan.path, node.Line} }

// spend counts one more item of that many bytes.
func (r *reader) spend(at place, bytes int) error {
	r.items, r.text = r.items+1, r.text+bytes
	if r.items > maxItems || r.text > maxText {
		return at.mistake("the scenario has more than %d keys, values and lines, or more than %d MiB of them", maxItems, maxText>>20)
	}
	return nil
}

// An entry is one key of a mapping.
type entry struct {
	place
	written, key string
	value        *yaml.Node
}

// entries lists a mapping's keys, followed by those that it merges with << and does not set itself.
func (r *reader) entries(node *yaml.Node, depth int) ([]entry, error) {
	node = yamlfile.Dealias(node)
	switch {
	case yamlfile.IsEmpty(node):
		return nil, nil
	case node.Kind != yaml.MappingNode:
		return nil, r.at(node).mistake(`expected lines of the form "key: value"`)
	case depth > maxMergeDepth:
		return nil, r.at(node).mistake("<< goes more than %d deep; does it merge the keys that hold it?", maxMergeDepth)
	}
	var own, merged []entry
	seen := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		written := yamlfile.Dealias(pair[0]).Value
		e := entry{r.at(pair[0]), written, yamlfile.Key(written), yamlfile.Dealias(pair[1])}
		if err := r.spend(e.place, len(written)); err != nil {
			return nil, err
		}
		if first := seen[e.key]; first > 0 {
			return nil, e.mistake("%.40q is already set on line %d", written, first)
		}
		if pair[0].Tag != "!!merge" {
			own, seen[e.key] = append(own, e), e.line
			continue
		}
		for _, source := range yamlfile.Items(e.value) {
			if err := r.spend(e.place, 0); err != nil {
				return nil, err
			}
			more, err := r.entries(source, depth+1)
			if err != nil {
				return nil, err
			}
			merged = append(merged, more...)
		}
	}
	for _, e := range merged {
		if seen[e.key] == 0 {
			own, seen[e.key] = append(own, e), e.line
		}
	}
	return own, nil
}

// values returns an entry's text, or that of each item of its list.
func (r *reader) values(e entry) ([]string, error) {
	values, err := yamlfile.Scalars(e.value)
	if err == nil && values == nil {
		err = e.mistake("%s has no value; one that starts with # needs quotes", e.key)
	}
	for i := 0; i < len(values) && err == nil; i++ {
		err = r.spend(e.place, len(values[i]))
	}
	return values, err
}

// setParsed reads an entry's value, in which a list stands for its items with commas between them.
func setParsed[T any](r *reader, e entry, target *T, parse func(string) (T, error)) error {
	values, err := r.values(e)
	if err != nil {
		return err
	}
	text := strings.TrimSpace(strings.Join(values, ","))
	if *target, err = parse(text); err != nil {
		return e.mistake("bad %s %.80q: %v", e.key, text, err)
	}
	return nil
}

func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return 0, errors.New("expected a duration such as 500ms or 2s")
	}
	return d, nil
}

func suggest(word string, candidates []string) string {
	if closest, ok := typo.Closest(word, candidates); ok {
		return fmt.Sprintf("; did you mean %q?", closest)
	}
	return ""
}

func (r *reader) readTop(top *yaml.Node) error {
	entries, err := r.entries(top, 0)
	if err != nil || entries == nil {
		return err
	}
	if r.plan.peers != nil {
		return r.at(top).mistake("a file holds one scenario; give the next a file of its own")
	}
	var peers, defaults []entry
	for _, e := range entries {
		switch e.key {
		case "peers":
			peers, err = r.entries(e.value, 0)
		case "defaults":
			defaults, err = r.entries(e.value, 0)
		case "timeout":
			err = setParsed(r, e, &r.plan.timeout, parseDuration)
			if err == nil && r.plan.timeout == 0 {
				err = e.mistake("timeout must be more than 0")
			}
		default:
			if e.value.Anchor == "" { // otherwise it only gives its value a name
				err = e.mistake("unknown key %.40q: a scenario has peers, defaults and timeout", e.written)
			}
		}
		if err != nil {
			return err
		}
	}
	if peers == nil {
		return r.at(top).mistake(`the scenario has no "peers"`)
	}
	return r.readPeers(peers, defaults)
}

func (r *reader) readPeers(peers, defaults []entry) error {
	if len(peers) > maxPeers {
		return peers[maxPeers].mistake("a scenario has at most %d peers; one with the role bots stands for up to 256 players", maxPeers)
	}
	used := map[string]bool{}
	for _, e := range peers {
		peer, err := r.readPeer(e, defaults, used)
		if err != nil {
			return err
		}
		r.plan.peers = append(r.plan.peers, peer)
	}
	for _, e := range defaults {
		if !used[e.key] {
			return e.mistake("no peer takes the default %.40q%s", e.written, suggest(e.key, keysOf(r.command("host"))))
		}
	}
	return r.plan.link()
}

// link checks what the peers say of each other.
func (p *plan) link() error {
	var host *peerPlan
	for _, peer := range p.peers {
		if peer.role == roleHost && host != nil {
			return peer.mistake("%s is the host already, and a scenario has one", host.name)
		} else if peer.role == roleHost {
			host = peer
		}
		if err := p.checkAfter(peer); err != nil {
			return err
		}
		for _, s := range peer.steps {
			switch other := p.peer(s.peer); {
			case s.peer == "":
			case other == nil:
				return s.mistake("there is no peer %.40q", s.peer)
			case s.kind == stepAfter:
			case other.steps != nil:
				return s.mistake("%s has a script, so only that can kill or restart it", other.name)
			default:
				other.restarts = other.restarts || s.kind == stepRestart
			}
		}
	}
	if host == nil {
		return p.peers[0].mistake(`no peer has "role: host"`)
	}
	return nil
}

func (p *plan) checkAfter(peer *peerPlan) error {
	if peer.role == roleHost && peer.after != "" {
		return peer.afterAt.mistake("the others wait for the host, so it cannot start after one of them")
	}
	link := peer
	for range p.peers {
		if link.after == "" {
			return nil
		}
		next := p.peer(link.after)
		if next == nil {
			return link.afterAt.mistake("there is no peer %.40q", link.after)
		}
		link = next
	}
	return link.afterAt.mistake("%s would never start: following after leads back to it", link.name)
}
