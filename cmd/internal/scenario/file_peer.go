package scenario

import (
	"errors"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mattn/go-shellwords"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/p2pnet/p2pnet/cmd/internal/settings"
	"github.com/p2pnet/p2pnet/cmd/internal/yamlfile"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

// A role is the command that a peer runs.
type role string

const (
	roleHost   role = "host"
	rolePlayer role = "join"
	roleBots   role = "bots"
	rolePing   role = "ping"
)

func parseRole(text string) (role, error) {
	r, ok := map[string]role{"host": roleHost, "player": rolePlayer, "join": rolePlayer, "bots": roleBots, "ping": rolePing}[strings.ToLower(text)]
	if !ok {
		return "", errors.New("expected host, player, bots or ping")
	}
	return r, nil
}

// A peerPlan is what the file says of one peer.
type peerPlan struct {
	place
	name  string
	role  role
	exec  []string // the user's program and its arguments, or nil for ours
	flags []flag
	sim   netsim.Schedule // for an exec; the others have the flag
	steps []step

	start    time.Duration
	after    string
	afterAt  place
	exit     int
	wait     bool // the scenario lasts until it exits
	restarts bool
	down     bool // after the last of its steps
}

type flag struct {
	name, value string
	hostOnly    bool
}

func (p *peerPlan) hasConsole() bool {
	return p.exec == nil && (p.role == roleHost || p.role == rolePlayer)
}

func (p *peerPlan) flag(name string) (value string, set bool) {
	for _, f := range p.flags {
		if f.name == name {
			return f.value, true
		}
	}
	return "", false
}

func (p *peerPlan) needsProxy() bool {
	return p.exec != nil && (p.sim != nil || slices.ContainsFunc(p.steps, func(s step) bool { return s.kind == stepSim }))
}

var (
	peerName = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN _-]{0,31}$`) // it becomes the name of a file
	ownKeys  = []string{"role", "exec", "script", "start", "after", "exit", "wait"}
	// takenFlags are how the scenario drives its peers, or would take them off loopback.
	takenFlags = []string{
		"json", "config", "help", "strict", "exit-on-eof", "capture", "bind", "port", "advertise", "relay", "stun", "map-port", "lan",
	}
)

func keysOf(cmd *cobra.Command) []string {
	keys := slices.Clone(ownKeys)
	for _, f := range settings.Flags(cmd) {
		keys = append(keys, f.Name)
	}
	return keys
}

// readPeer notes in used each default that the peer could take.
func (r *reader) readPeer(top entry, defaults []entry, used map[string]bool) (*peerPlan, error) {
	if !peerName.MatchString(top.written) {
		return nil, top.mistake("a peer's name is up to 32 letters, digits, spaces, - and _, not %.40q", top.written)
	}
	entries, err := r.entries(top.value, 0)
	if err != nil {
		return nil, err
	}
	p := &peerPlan{place: top.place, name: top.written, role: rolePlayer}
	own := map[string]entry{}
	var flags []entry
	for _, e := range entries {
		own[e.key] = e
		if !slices.Contains(ownKeys, e.key) {
			flags = append(flags, e)
		}
	}
	if err := r.readProgram(p, own); err != nil {
		return nil, err
	}
	cmd := r.command(string(p.role))
	for _, e := range defaults {
		_, overridden := own[e.key]
		takes := e.key == "sim" || p.exec == nil && cmd.Flag(e.key) != nil && !slices.Contains(ownKeys, e.key)
		used[e.key] = used[e.key] || takes
		if takes && !overridden {
			flags = append(flags, e)
		}
	}
	for _, e := range flags {
		if err := r.readFlag(p, cmd, e); err != nil {
			return nil, err
		}
	}
	if err := r.readOwnKeys(p, entries); err != nil {
		return nil, err
	}
	return p, checkPlaceholders(p, own["exec"])
}

// readProgram comes first, since the other keys depend on what the peer runs.
func (r *reader) readProgram(p *peerPlan, own map[string]entry) (err error) {
	if e, set := own["role"]; set {
		err = setParsed(r, e, &p.role, parseRole)
	}
	e, set := own["exec"]
	switch {
	case err != nil || !set:
		return err
	case p.role != roleHost && p.role != rolePlayer:
		return e.mistake("a peer with exec is the host or a player")
	}
	if p.exec, err = r.readWords(e); err != nil {
		return err
	}
	if len(p.exec) == 0 {
		return e.mistake("exec needs a program, as in [./game, --join, {target}]")
	}
	program := p.exec[0]
	if filepath.Base(program) != program && !filepath.IsAbs(program) {
		program = filepath.Join(r.plan.dir, program)
	}
	if p.exec[0], err = exec.LookPath(program); err != nil {
		return e.mistake("cannot run %.200s: %v", program, errors.Unwrap(err))
	}
	return nil
}

// readWords takes a list, or one line that it splits as a shell would.
func (r *reader) readWords(e entry) (words []string, err error) {
	if e.value.Kind == yaml.ScalarNode {
		parser := shellwords.NewParser()
		if words, err = parser.Parse(e.value.Value); err != nil || parser.Position >= 0 {
			return nil, e.mistake("exec has an open quote or one of ; & | < > ( ), but no shell runs it; write [sh, -c, 'COMMAND'] for that")
		}
		return words, r.spend(e.place, len(e.value.Value))
	}
	for _, item := range yamlfile.Items(e.value) {
		item = yamlfile.Dealias(item)
		word := item.Value
		if item.Kind == yaml.MappingNode && len(item.Content) == 2 && item.Style == yaml.FlowStyle && yamlfile.IsEmpty(item.Content[1]) {
			word = "{" + item.Content[0].Value + "}" // to YAML, {target} without quotes is a mapping
		} else if item.Kind != yaml.ScalarNode {
			return nil, r.at(item).mistake("expected one argument; put it in quotes if it is one")
		}
		if err := r.spend(e.place, len(word)); err != nil {
			return nil, err
		}
		words = append(words, word)
	}
	return words, nil
}

func checkPlaceholders(p *peerPlan, at entry) error {
	addressed := slices.ContainsFunc(p.exec, func(word string) bool { return strings.Contains(word, "{target}") || strings.Contains(word, "{port}") })
	switch {
	case p.exec == nil || addressed:
		return nil
	case p.role == roleHost:
		return at.mistake("a host's arguments need {target} or {port}, which say where to listen")
	case p.needsProxy():
		return at.mistake("the arguments need {target} or {port}, or nothing would pass through the sim")
	}
	return nil
}

// readFlag gives the value to cmd, which refuses what the real command would.
func (r *reader) readFlag(p *peerPlan, cmd *cobra.Command, e entry) error {
	known := cmd.Flag(e.key)
	switch {
	case strings.Contains(e.key, "="):
		return e.mistake("unknown key %.40q; inside braces, a value with commas needs quotes", e.written)
	case p.exec != nil && e.key == "sim":
		return setParsed(r, e, &p.sim, netsim.ParseSchedule)
	case p.exec != nil:
		return e.mistake("unknown key %.40q for a peer with exec%s", e.written, suggest(e.key, append([]string{"sim"}, ownKeys...)))
	case slices.Contains(takenFlags, e.key):
		return e.mistake("%s cannot be set: a scenario drives and records its peers itself, on loopback", e.key)
	case known == nil && r.command(string(roleHost)).Flag(e.key) != nil && p.role == rolePlayer:
		return e.mistake(`%s needs "role: host"`, e.key)
	case known == nil:
		return e.mistake("unknown key %.40q%s", e.written, suggest(e.key, keysOf(cmd)))
	}
	values, err := r.values(e)
	if err != nil {
		return err
	}
	if _, repeatable := known.Value.(pflag.SliceValue); !repeatable {
		values = []string{strings.Join(values, ",")}
	}
	hostOnly := p.role == roleHost && r.command(string(rolePlayer)).Flag(e.key) == nil
	for _, value := range values {
		if err := known.Value.Set(value); err != nil {
			return e.mistake("bad %s %.80q: %v", e.key, value, err)
		}
		p.flags = append(p.flags, flag{e.key, value, hostOnly})
	}
	if cmd.PreRunE == nil {
		return nil
	}
	if err := cmd.PreRunE(cmd, nil); err != nil {
		return e.mistake("%s", strings.TrimPrefix(err.Error(), "--"))
	}
	return nil
}

func (r *reader) readOwnKeys(p *peerPlan, entries []entry) (err error) {
	var wait *bool
	for _, e := range entries {
		switch e.key {
		case "script":
			err = r.readScript(p, e)
		case "start":
			err = setParsed(r, e, &p.start, parseDuration)
		case "after":
			p.afterAt = e.place
			err = setParsed(r, e, &p.after, func(name string) (string, error) { return name, nil })
		case "exit":
			err = setParsed(r, e, &p.exit, parseStatus)
		case "wait":
			wait = new(bool)
			err = setParsed(r, e, wait, parseBool)
		}
		if err != nil {
			return err
		}
	}
	duration, _ := p.flag("for")
	count, _ := p.flag("count")
	lasts, _ := time.ParseDuration(duration)
	p.wait = p.exec != nil && p.role != roleHost || p.role == rolePing && count != "0" || lasts > 0 || p.exit != 0
	if wait != nil {
		p.wait = *wait
	}
	return nil
}

func parseStatus(text string) (int, error) {
	n, err := strconv.ParseUint(text, 10, 8)
	if err != nil {
		return 0, errors.New("expected an exit status from 0 to 255")
	}
	return int(n), nil
}

func parseBool(text string) (bool, error) {
	on, known := map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}[strings.ToLower(text)]
	if !known {
		return false, errors.New("expected true or false")
	}
	return on, nil
}
