package capture

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/internal/tap"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const entryOverhead = 64 // bytes of memory

// entry is a notice or a message that waits for the end of Update.
type entry struct {
	kind    capturefile.EntryKind
	number  uint64 // how many came before it
	at      time.Time
	payload []byte
}

// carried is a message on a link. Adding up countBatch of them at once keeps the table of counts in the processor's cache.
type carried struct {
	flow  tap.Flow
	bytes int
}

const countBatch = 512

// inbox is the session's observer. It decides what may be recorded, and keeps that for the recorder.
type inbox struct {
	session *p2pnet.Session
	self    p2pnet.PeerID
	cfg     *Config
	count   atomic.Uint64 // of the entries ever

	mu        sync.Mutex
	entries   []entry
	data      []byte // their payloads
	dropped   int
	counts    tap.Counts
	uncounted []carried

	// What take last returned, to be filled again.
	spareEntries []entry
	spareData    []byte
}

func newInbox(s *p2pnet.Session, cfg *Config) *inbox {
	return &inbox{session: s, self: s.ID(), cfg: cfg, counts: tap.Counts{}}
}

// Wants lists the library's events that may go in, so that a new one stays out. The relay's, for one, holds a token and an address.
func (in *inbox) Wants(name string) bool {
	switch {
	case slices.Contains(in.cfg.Omit, name):
		return false
	case strings.HasPrefix(name, capturefile.VoicePrefix):
		return in.cfg.Voice
	}
	return !strings.HasPrefix(name, capturefile.LibraryPrefix) || name == capturefile.ChatName ||
		strings.HasPrefix(name, capturefile.LobbyPrefix) || strings.HasPrefix(name, capturefile.PredictPrefix)
}

func (in *inbox) Message(m tap.Message) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.data)+entryOverhead*len(in.entries) > in.cfg.Memory {
		in.dropped++
		return
	}
	start := len(in.data)
	in.data = capturefile.AppendMessage(in.data, &m)
	in.add(capturefile.MessageEntry, in.data[start:])
}

func (in *inbox) add(kind capturefile.EntryKind, payload []byte) {
	in.entries = append(in.entries, entry{kind, in.count.Add(1) - 1, time.Now(), payload})
}

func (in *inbox) Count(peer uint32, out bool, name string, bytes int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.uncounted = append(in.uncounted, carried{tap.Flow{Name: name, Peer: peer, Out: out}, bytes})
	if len(in.uncounted) == countBatch {
		in.addUp()
	}
}

func (in *inbox) addUp() {
	for _, c := range in.uncounted {
		in.counts.Add(c.flow, c.bytes)
	}
	in.uncounted = in.uncounted[:0]
}

// take returns the entries, which are valid until the next call.
func (in *inbox) take() []entry {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.dropped > 0 {
		notice := capturefile.Notice{Kind: capturefile.Dropped, Peer: p2pnet.Peer{ID: in.self}, Count: in.dropped}
		in.add(capturefile.NoticeEntry, notice.Encode())
		in.dropped = 0
	}
	if len(in.entries) == 0 {
		return nil
	}
	clear(in.spareEntries)
	in.entries, in.spareEntries = in.spareEntries[:0], in.entries
	in.data, in.spareData = in.spareData[:0], in.data
	return in.spareEntries
}

func (in *inbox) takeCounts() tap.Counts {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.addUp()
	counts := in.counts
	in.counts = make(tap.Counts, len(counts))
	return counts
}

func (in *inbox) notify(n capturefile.Notice) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.add(capturefile.NoticeEntry, n.Encode())
}

func (in *inbox) peer(id p2pnet.PeerID) p2pnet.Peer {
	p, _ := in.session.Peer(id)
	p.ID = id
	return p
}

func (in *inbox) Joined(id uint32) {
	in.notify(capturefile.Notice{Kind: capturefile.Joined, Peer: in.peer(p2pnet.PeerID(id))})
}

func (in *inbox) Left(p tap.Peer, reason, message string) {
	peer := p2pnet.Peer{ID: p2pnet.PeerID(p.ID), Name: p.Name, Key: p.Key, Dedicated: p.Dedicated}
	in.notifyEnd(capturefile.Left, peer, p2pnet.Reason(reason), message)
}

// notifyEnd keeps the message only where a peer was removed. In other cases it may hold a socket's error, with an address.
func (in *inbox) notifyEnd(kind capturefile.NoticeKind, p p2pnet.Peer, reason p2pnet.Reason, message string) {
	if reason != p2pnet.ReasonKicked && reason != p2pnet.ReasonTooSlow && reason != p2pnet.ReasonProtocol {
		message = ""
	}
	in.notify(capturefile.Notice{Kind: kind, Peer: p, Reason: reason, Message: message})
}

// listen asks for the other notices, and returns what removes the callbacks.
func (in *inbox) listen() []func() {
	about := func(kind capturefile.NoticeKind) func(p2pnet.Peer) {
		return func(p p2pnet.Peer) { in.notify(capturefile.Notice{Kind: kind, Peer: p}) }
	}
	s := in.session
	return []func(){
		s.OnAway(about(capturefile.Away)),
		s.OnBack(about(capturefile.Back)),
		s.OnRestart(about(capturefile.Restarted)),
		s.OnHostChange(func(id p2pnet.PeerID) { about(capturefile.HostChanged)(in.peer(id)) }),
		s.OnMerge(func() { about(capturefile.Merged)(in.peer(in.self)) }),
		s.OnSync(func(snapshot *p2pnet.Snapshot, _ error) {
			if snapshot != nil {
				about(capturefile.Synced)(in.peer(in.self))
			}
		}),
		s.OnPath(func(id p2pnet.PeerID, via p2pnet.Via) {
			in.notify(capturefile.Notice{Kind: capturefile.PathChanged, Peer: in.peer(id), Via: via})
		}),
		s.OnDisconnect(func(why p2pnet.DisconnectError) {
			in.notifyEnd(capturefile.Ended, in.peer(in.self), why.Reason, why.Message)
		}),
	}
}
