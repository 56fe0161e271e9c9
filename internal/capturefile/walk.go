package capturefile

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/internal/tap"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// Visitor gets what a capture holds. Any function may be nil, and slices are valid only during the call.
type Visitor struct {
	// Notice first gets each peer who was there at the start as Joined, and then the host as HostChanged.
	Notice func(Notice)
	Event  func(Event)
	Links  func(at time.Duration, links []p2pnet.Stats)
	// Traffic and Objects get, about once a second, what has passed since the last call.
	Traffic func(at time.Duration, traffic []Traffic)
	Objects func(at time.Duration, traffic []ObjectTraffic)
	// Change gets the world's changes, without its streamed motion.
	Change func(at time.Duration, change tap.Change)
	// Second comes at the start, and after each stored second.
	Second func(at time.Duration, w *World)
}

// World is the session as of the entries that it has followed.
type World struct {
	Host      p2pnet.PeerID
	State     *State // the last one
	StateTime time.Duration
	Model     tap.Model

	peers map[p2pnet.PeerID]p2pnet.Peer
}

// NewWorld returns a World that must follow a state first.
func NewWorld() *World {
	return &World{Model: tap.NewModel(), peers: map[p2pnet.PeerID]p2pnet.Peer{}}
}

// Places returns where the objects are, by id.
func (w *World) Places() []tap.Place { return w.Model.Places() }

// Peers returns the roster, by id.
func (w *World) Peers() []p2pnet.Peer {
	return slices.SortedFunc(maps.Values(w.peers), func(a, b p2pnet.Peer) int { return cmp.Compare(a.ID, b.ID) })
}

// Follow applies an entry.
func (w *World) Follow(e *Entry, watcher tap.Watcher) error {
	switch n := &e.Notice; {
	case e.Kind == StateEntry:
		w.Host, w.State, w.StateTime = e.State.Host, e.State, e.Time
		clear(w.peers)
		for _, p := range e.State.Peers {
			w.peers[p.ID] = p2pnet.Peer(p)
		}
		if data, found := e.State.Section(world.Section); found {
			if err := w.Model.Load(data); err != nil {
				return err
			}
		}
		for _, p := range w.peers {
			w.Model.NotePeer(uint32(p.ID), p.Key, true)
		}
	case e.Kind == ChangesEntry || e.Kind == MotionEntry:
		return w.Model.Apply(e.Piece, watcher)
	case n.Kind == Joined || n.Kind == Away || n.Kind == Back:
		if len(w.peers) < maxPeers {
			w.peers[n.Peer.ID] = n.Peer
			w.Model.NotePeer(uint32(n.Peer.ID), n.Peer.Key, true)
		}
	case n.Kind == Left:
		if p, listed := w.peers[n.Peer.ID]; listed {
			w.Model.NotePeer(uint32(p.ID), p.Key, false)
		}
		delete(w.peers, n.Peer.ID)
	case n.Kind == HostChanged:
		w.Host = n.Peer.ID
	}
	return nil
}

// Moment is the session at one time.
type Moment struct {
	Time  time.Duration
	Host  p2pnet.PeerID
	Peers []p2pnet.Peer
	// The world's section is of that time. The other providers' are from StateTime.
	Snapshot  *p2pnet.Snapshot
	StateTime time.Duration
}

// At returns the session at the time in the capture that is nearest to the given one.
func (f *File) At(at time.Duration) (*Moment, error) {
	at = max(0, min(at, f.Duration))
	w, cursor := NewWorld(), f.Seek(at)
	for {
		e, err := cursor.Next()
		if errors.Is(err, io.EOF) || err == nil && e.Time > at {
			break
		}
		if err != nil {
			return nil, err
		}
		if err := w.Follow(e, tap.Watcher{}); err != nil {
			return nil, cursor.Malformed(err)
		}
	}
	if w.State == nil {
		return nil, cursor.Malformed(errors.New("the file has changed since it was opened"))
	}
	m := &Moment{Time: at, Host: w.Host, Peers: w.Peers(), Snapshot: w.State.Snapshot(), StateTime: w.StateTime}
	var err error
	for i := range m.Snapshot.Sections {
		if section := &m.Snapshot.Sections[i]; section.Name == world.Section {
			section.Data, err = w.Model.Section()
		}
	}
	return m, err
}

// Walk reads the whole capture once, in order.
func (f *File) Walk(v Visitor) error {
	w := walker{Visitor: v, self: f.Self, links: newLinkParser(f.Columns), splitter: NewSplitter()}
	if v.Traffic != nil || v.Objects != nil || v.Change != nil || v.Second != nil {
		w.world, w.watcher = NewWorld(), tap.Watcher{Change: w.onChange, Values: v.Change != nil}
	}
	if v.Objects != nil {
		w.watcher.Sample = w.splitter.NoteSample
	}
	cursor := f.SeekStart()
	for first := true; ; first = false {
		e, err := cursor.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := w.visit(e, first); err != nil {
			return cursor.Malformed(err)
		}
	}
}

type walker struct {
	Visitor
	self     p2pnet.PeerID
	now      time.Duration
	world    *World // nil if nobody needs it
	watcher  tap.Watcher
	links    *linkParser
	splitter *Splitter
	counted  []Traffic
}

func (w *walker) onChange(c tap.Change) {
	w.splitter.NoteChange(&c)
	if w.Change != nil {
		w.Change(w.now, c)
	}
}

func (w *walker) visit(e *Entry, first bool) (err error) {
	w.now = e.Time
	if w.world != nil {
		if err := w.world.Follow(e, w.watcher); err != nil {
			return err
		}
	}
	switch {
	case e.Kind == StateEntry && first && w.Notice != nil:
		w.introduce(e.State)
	case e.Kind == NoticeEntry && w.Notice != nil:
		w.Notice(e.Notice)
	case e.Kind == MessageEntry && w.Event != nil:
		w.Event(Event{e.Time, e.Message})
	case e.Kind == LinksEntry && w.Links != nil:
		err = w.visitLinks(e.payload)
	case e.Kind == CountsEntry && (w.Traffic != nil || w.Objects != nil):
		err = w.visitCounts(e.payload)
	}
	if err == nil && (first || e.last) && w.Second != nil {
		w.Second(e.Time, w.world)
	}
	return err
}

func (w *walker) introduce(s *State) {
	host := p2pnet.Peer{ID: s.Host}
	for _, p := range s.Peers {
		w.Notice(Notice{Kind: Joined, Peer: p2pnet.Peer(p), Present: true})
		if p.ID == s.Host {
			host = p2pnet.Peer(p)
		}
	}
	w.Notice(Notice{Kind: HostChanged, Peer: host, Present: true})
}

func (w *walker) visitLinks(payload []byte) error {
	links, err := w.links.parse(payload)
	if err == nil {
		w.Links(w.now, links)
	}
	return err
}

func (w *walker) visitCounts(payload []byte) (err error) {
	if w.counted, err = parseCounts(w.counted[:0], payload); err != nil {
		return err
	}
	traffic, objects := w.splitter.Split(w.counted, w.self)
	if w.Traffic != nil {
		w.Traffic(w.now, traffic)
	}
	if w.Objects != nil {
		w.Objects(w.now, objects)
	}
	return nil
}
