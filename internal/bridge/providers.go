package bridge

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	maxProviders = 64
	saveTimeout  = 5 * time.Second
	saveRefresh  = time.Second
)

var sourceNames = map[p2pnet.Source]string{
	p2pnet.FromHost: "host", p2pnet.FromFile: "file", p2pnet.FromHandover: "handover", p2pnet.FromMirror: "mirror",
}

type provideArgs struct {
	Name       string          `json:"name" arg:"NAME"`
	Value      json.RawMessage `json:"value" arg:"[VALUE...]"`
	ValueCBOR  []byte          `json:"value_cbor"`
	Data       *string         `json:"data"`
	DataBase64 []byte          `json:"data_base64"`
	Ready      *bool           `json:"ready"`

	// These count in the first command for a name.
	Raw     bool          `json:"raw"`
	Ask     bool          `json:"ask"`
	Refresh time.Duration `json:"refresh_ms"`
	Mirror  time.Duration `json:"mirror_ms"`
}

// providers holds the program's state for late joiners, files and heirs. A session cannot wait
// for a program, so each provider keeps the latest state that it was given.
type providers struct {
	session   *p2pnet.Session
	emit      func(events.Event)
	questions *questions
	all       []*provider

	// The game's sections of the last snapshot that no provider has taken, for one that comes after it.
	unclaimed []p2pnet.Section
	source    p2pnet.Source
}

type provider struct {
	name     string
	state    []byte
	raw      bool // its state is not CBOR
	unready  bool
	refresh  time.Duration // 0 unless the program wants to be asked
	askedAt  time.Time     // for the state to keep
	awaiting int           // answers to that
}

func attachProviders(d *command.Dispatcher, s *p2pnet.Session, q *questions, restored *p2pnet.Snapshot) *providers {
	ps := &providers{session: s, emit: d.Emit, questions: q}
	ps.setAside(restored, p2pnet.FromFile)
	s.OnSync(func(snapshot *p2pnet.Snapshot, _ error) { ps.setAside(snapshot, p2pnet.FromHost) })
	s.OnUpdate(ps.refreshDue)
	d.Add(command.Define("provide", "give late joiners this state, and show me the host's", ps.provide))
	return ps
}

func (ps *providers) named(name string) *provider {
	if i := slices.IndexFunc(ps.all, func(p *provider) bool { return p.name == name }); i >= 0 {
		return ps.all[i]
	}
	return nil
}

func (ps *providers) setAside(snapshot *p2pnet.Snapshot, source p2pnet.Source) {
	if snapshot == nil {
		return
	}
	ps.unclaimed, ps.source = nil, source
	for _, section := range snapshot.Sections {
		if section.Err == nil && !strings.HasPrefix(section.Name, capturefile.LibraryPrefix) && ps.named(section.Name) == nil {
			section.Data = bytes.Clone(section.Data) // or it would keep the whole snapshot in memory
			ps.unclaimed = append(ps.unclaimed, section)
		}
	}
}

func (ps *providers) provide(_ *command.Call, args provideArgs) error {
	state, hasState, err := payloadOrNull(args.Value, args.ValueCBOR, args.Data, args.DataBase64)
	if err != nil {
		return err
	}
	p := ps.named(args.Name)
	isNew := p == nil
	if isNew {
		p = &provider{name: args.Name, raw: args.Raw || !state.Typed}
		if err := ps.register(p, args); err != nil {
			return err
		}
	}
	if hasState || isNew && !p.raw {
		if err := ps.keep(p, state.Data); err != nil {
			return err
		}
	}
	if args.Ready != nil {
		p.unready = !*args.Ready
	}
	// What the session has already wins over a first state, as it would had this come before the snapshot.
	if i := slices.IndexFunc(ps.unclaimed, func(s p2pnet.Section) bool { return s.Name == p.name }); isNew && i >= 0 {
		ps.load(p, ps.unclaimed[i].Data, ps.source)
		ps.unclaimed = slices.Delete(ps.unclaimed, i, i+1)
	}
	return nil
}

func (ps *providers) register(p *provider, args provideArgs) error {
	switch {
	case strings.HasPrefix(p.name, capturefile.LibraryPrefix):
		return CheckName(p.name)
	case len(ps.all) >= maxProviders:
		return fmt.Errorf("a program may have %d providers", maxProviders)
	case args.Refresh > 0 && !args.Ask:
		return errors.New(`"refresh_ms" needs "ask"`)
	}
	hooks := p2pnet.Provider{
		Ready:  func() bool { return !p.unready },
		Save:   func(p2pnet.Viewer) ([]byte, error) { return p.state, nil },
		Have:   func() []byte { return p.state },
		Mirror: args.Mirror,
		Load: func(data []byte, from p2pnet.Source) error {
			ps.load(p, bytes.Clone(data), from)
			return nil
		},
	}
	if args.Ask {
		p.refresh = cmp.Or(args.Refresh, saveRefresh)
		hooks.SaveLater = func(v p2pnet.Viewer, done func([]byte, error)) { ps.ask(p, v, done) }
	}
	if err := ps.session.Provide(p.name, hooks); err != nil {
		return err
	}
	ps.all = append(ps.all, p)
	return nil
}

func (ps *providers) keep(p *provider, state []byte) error {
	size, limit := len(state)-len(p.state), ps.session.Limits().Snapshot
	for _, each := range ps.all {
		size += len(each.state)
	}
	if size > limit {
		return fmt.Errorf("%w: the providers' states may have %d bytes in all", p2pnet.ErrTooLarge, limit)
	}
	p.state = state
	return nil
}

func (ps *providers) load(p *provider, data []byte, from p2pnet.Source) {
	p.state = data
	payload := p2pnet.Payload{Data: data, Typed: !p.raw && events.CheckCBOR(data) == nil}
	ps.emit(events.Load{Name: p.name, Source: sourceNames[from], Bytes: len(data), Payload: events.DescribeData(payload)})
}

func (ps *providers) ask(p *provider, v p2pnet.Viewer, done func([]byte, error)) {
	number, err := ps.questions.ask(asker{kind: "save"}, saveTimeout, func(_ *command.Call, state p2pnet.Payload, refusal error) error {
		if refusal == nil && v.Peer == 0 {
			refusal = ps.keep(p, state.Data)
			done(nil, refusal)
			return refusal
		}
		done(state.Data, refusal)
		return nil
	})
	if err != nil {
		done(nil, err)
		return
	}
	ps.emit(events.Save{Call: number, Name: p.name, Peer: v.Peer, Full: v.Full})
}

// askToKeep renews the state that files and heirs get.
func (ps *providers) askToKeep(p *provider) {
	p.askedAt = time.Now()
	p.awaiting++
	ps.ask(p, p2pnet.Viewer{Full: true}, func([]byte, error) { p.awaiting-- })
}

func (ps *providers) refreshDue() {
	for _, p := range ps.all {
		if p.refresh > 0 && !p.unready && p.awaiting == 0 && time.Since(p.askedAt) >= p.refresh && ps.session.IsHost() {
			ps.askToKeep(p)
		}
	}
}

// finish asks a host's program for the states that it leaves behind.
func (ps *providers) finish() {
	for _, p := range ps.all {
		if p.refresh > 0 && !p.unready && ps.session.IsHost() {
			ps.askToKeep(p)
		}
		p.refresh = 0
	}
}

func (ps *providers) awaiting() bool {
	return slices.ContainsFunc(ps.all, func(p *provider) bool { return p.awaiting > 0 })
}
