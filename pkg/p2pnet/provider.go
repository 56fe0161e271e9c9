package p2pnet

import (
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// Provider is a system whose state a late joiner needs. Its functions run inside Update.
type Provider struct {
	// Ready, if set, returns false while the host cannot save yet. The joiner asks again.
	Ready func() bool
	// Save returns the state, on the host. What was raised before it is in the state, and what
	// is raised after it follows. It comes again for a peer that reconnects.
	Save func(Viewer) ([]byte, error)
	// SaveLater, if set, takes Save's place for joiners and tools, when the state is in another thread or process. It must
	// call done once, from any goroutine, with the state as it was at this call. The session goes on meanwhile, but other
	// joiners may have to wait. Files and heirs cannot wait, and still use Save.
	SaveLater func(v Viewer, done func([]byte, error))
	// Load replaces the state with what Save returned.
	Load func(data []byte, from Source) error
	// Have, if set, returns the state that this peer has already, as Save would encode it, or nil. The host then
	// sends only what differs, and Load still gets all that Save returned. A wrong guess costs bytes and nothing else.
	// Without Have, a peer whose session migrates keeps a copy of what it last loaded, and offers that.
	Have func() []byte
	// Mirror, if set, is how often the heir gets a full save, so that hidden state survives the host's crash.
	// Only what has changed travels, on [LaneBulk].
	Mirror time.Duration
}

// Viewer is who a provider saves for.
type Viewer struct {
	Peer PeerID // 0 for a file or an heir
	Full bool   // hidden state is wanted too
}

// Source is where a provider's data came from.
type Source uint8

// The sources. The last two mean that this peer has just become host, and come before OnHostChange.
const (
	FromHost     Source = iota // on joining, and after a change of host
	FromFile                   // by Session.Restore
	FromHandover               // the full state of a host that left
	FromMirror                 // the last mirror of a host that failed: full, but older than this peer's own view
)

// Provide registers a provider under a name, the same on every peer. On a joiner, do so before
// the first Update. A snapshot's sections that no provider claims are skipped.
func (s *Session) Provide(name string, p Provider) error {
	if err := checkName(name); err != nil {
		return err
	}
	return s.try(func(c *core) error {
		if err := s.providers.add(name, p); err != nil {
			return err
		}
		c.env.hasProviders, c.env.mayHoldState = true, c.env.mayHoldState || p.Have != nil
		return nil
	})
}

// Sync asks the host for its snapshot, with Config.ManualSync or after a request has failed.
func (s *Session) Sync() {
	s.asClient(func(k *client) { k.up.requestSync() })
}

// Synced reports whether this peer has loaded the host's state. The host always has.
func (s *Session) Synced() bool { return get(s, func(*core) bool { return s.view.synced }) }

// SyncProgress returns how many of the snapshot's bytes have come. Total is 0 until the first do.
// Both count the snapshot as it is loaded, of which fewer bytes may travel.
func (s *Session) SyncProgress() (got, total int) {
	s.do(func(c *core) {
		if k := c.client; k != nil {
			got, total = k.up.sync.receiver.got, k.up.sync.receiver.total
		}
	})
	return got, total
}

// Snapshot saves every provider in full. Call it from the game's goroutine.
func (s *Session) Snapshot() *Snapshot { return s.providers.gather(Viewer{Full: true}, anyProvider) }

// Restore loads a saved snapshot into the host's providers, before others join. The
// error names those that failed; the rest are loaded. Call it from the game's goroutine.
func (s *Session) Restore(snapshot *Snapshot) error {
	if !s.IsHost() {
		return ErrNotHost
	}
	// The heir's mirror holds what this discards, and a crash would bring that back.
	s.asHost(func(h *host) { h.mirror.expire() })
	return s.providers.load(snapshot, FromFile)
}

func (s *Session) loadFromHost(snapshot *Snapshot, err error) {
	if snapshot != nil {
		s.keepForNextHost(snapshot)
		s.providers.known = nil
		release := s.holdBacklog()
		err = s.providers.load(snapshot, FromHost)
		release()
	}
	if err != nil {
		s.log.Warn("the host's snapshot did not load in full", "error", err)
	}
	s.do(func(*core) { s.view.synced = snapshot != nil })
	s.asClient(func(k *client) {
		k.up.sync.finish(snapshot != nil)
		k.out.releaseBacklog()
	})
	for call := range s.on.sync.Each {
		call(snapshot, err)
	}
}

func (s *Session) serveSnapshots() {
	for {
		s.drainLocal()
		var m *member
		s.asHost(func(h *host) { m = h.snapshots.next() })
		if m == nil {
			return
		}
		if name := s.providers.unready(); name != "" {
			refusal := wire.SyncRefusal{Message: fmt.Sprintf("provider %q is not ready", name)}
			s.asHost(func(h *host) { h.expelFor(m, h.snapshots.refuse(m, refusal)) })
			continue
		}
		var p *parcel
		var viewer Viewer
		s.asHost(func(h *host) {
			// A raise that has been sent but not dispatched here would be neither in the snapshot nor after it.
			if len(h.mail.local.items) == 0 && awaitsSnapshot(m) {
				h.out.sendStaged()
				p, viewer = h.snapshots.begin(m), Viewer{m.ID, h.roster.fullView(m)}
			}
		})
		if p == nil {
			return
		}
		s.saveFor(viewer, m, p)
	}
}
