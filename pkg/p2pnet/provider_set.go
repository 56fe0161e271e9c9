package p2pnet

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/hooks"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

type provider struct {
	Provider
	name string
	id   uint32
}

func anyProvider(provider) bool { return true }

// providerSet saves and loads a game's providers. Only add may be called outside the game's goroutine.
type providerSet struct {
	log *slog.Logger
	all hooks.List[provider]

	known *Snapshot // Config.Known, until a host's snapshot has been loaded
	kept  [][]byte  // see keep
}

func (ps *providerSet) add(name string, p Provider) error {
	id, count := wire.Hash(name), 0
	for other := range ps.all.Each {
		count++
		if other.name == name {
			return fmt.Errorf("%w: provider %q is already registered", ErrNameClash, name)
		}
		if other.id == id {
			return clashError(other.name, name)
		}
	}
	if count >= maxNames {
		return fmt.Errorf("%w: a session has at most %d providers", ErrLimit, maxNames)
	}
	ps.all.Add(provider{p, name, id})
	return nil
}

func (ps *providerSet) gather(viewer Viewer, wanted func(provider) bool) *Snapshot {
	snapshot := &Snapshot{}
	for p := range ps.all.Each {
		if p.Save == nil || !wanted(p) {
			continue
		}
		section := Section{ID: p.id, Name: p.name}
		section.Err = contain(func() (err error) {
			section.Data, err = p.Save(viewer)
			return err
		})
		if section.Err != nil {
			section.Data = nil
			ps.log.Error("a provider could not save", "name", p.name, "error", section.Err)
		}
		snapshot.Sections = append(snapshot.Sections, section)
	}
	return snapshot
}

// load gives each provider its section, in the order of their registration here.
func (ps *providerSet) load(snapshot *Snapshot, from Source) error {
	var failures []error
	for p := range ps.all.Each {
		section := snapshot.find(p.name)
		if section == nil || p.Load == nil {
			continue
		}
		if section.Err == nil {
			section.Err = contain(func() error { return p.Load(section.Data, from) })
		}
		if section.Err != nil {
			failures = append(failures, fmt.Errorf("provider %q: %w", p.name, section.Err))
		}
	}
	return errors.Join(failures...)
}

func (ps *providerSet) unready() string {
	for p := range ps.all.Each {
		if p.Ready != nil && !p.Ready() {
			return p.name
		}
	}
	return ""
}

// contain keeps one provider's panic, as on another build's data, from harming the others.
func contain(f func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v", r)
		}
	}()
	return f()
}

func isMirrored(p provider) bool { return p.Mirror > 0 }

// mirrorInterval is the shortest that any provider asks for, or 0 if none is mirrored.
func (ps *providerSet) mirrorInterval() (every time.Duration) {
	for p := range ps.all.Each {
		if isMirrored(p) && (every == 0 || p.Mirror < every) {
			every = p.Mirror
		}
	}
	return every
}
