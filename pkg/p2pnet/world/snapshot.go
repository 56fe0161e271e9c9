package world

import (
	"fmt"
	"maps"
	"slices"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// save returns what the viewer may see. For a peer, it also starts the stream of changes from this point.
func (w *World) save(v p2pnet.Viewer) ([]byte, error) {
	if v.Peer == 0 { // for a file or an heir
		return w.encodeSection(w.sorted(), &link{full: true})
	}
	l := &link{peer: v.Peer, full: v.Full}
	var missed []*message
	if old := w.viewer(v.Peer); old != nil && old.catchUp != nil {
		missed = old.catchUp.events
	}
	w.dropViewer(v.Peer)
	w.publishInherited(allWrites) // they are in the snapshot, so they must not follow it
	w.leftovers.synced(v.Peer, w.now)
	shown := w.startViewer(l)
	for _, event := range missed {
		if o := w.objects[event.ID]; o != nil && o.seenBy.has(l.slot) {
			w.send(event, l)
		}
	}
	return w.encodeSection(shown, l)
}

// startViewer adds a client, and returns the objects that it is taken to have.
func (w *World) startViewer(l *link) []*Object {
	w.addViewer(l)
	shown := make([]*Object, 0, len(w.objects))
	for _, o := range w.sorted() {
		if w.shows(o, l) {
			w.see(l, o)
			shown = append(shown, o)
		}
	}
	return shown
}

// encodeSection writes one record at a time, so that a large world is never in memory twice.
func (w *World) encodeSection(objects []*Object, reader *link) ([]byte, error) {
	seqs := maps.Clone(w.seqs)
	if reader.peer != 0 {
		seqs[reader.peer] += 0
	}
	data, err := codec.Marshal(&section{Next: w.nextID, Seqs: seqs, Zones: w.zoneRecords(), Objects: []record{}})
	if err != nil {
		return nil, err
	}
	const usualBareRecord = 128
	size := 0
	for _, o := range objects {
		size += usualBareRecord + o.size
	}
	// The longest key sorts last, so the final byte is the empty array of objects.
	data = appendHead(slices.Grow(data[:len(data)-1], size), majorArray, len(objects))
	var r record
	for _, o := range objects {
		o.describe(&r, reader.readsPrivate(o))
		encoded, err := codec.Marshal(&r)
		if err != nil {
			return nil, err
		}
		data = append(data, encoded...)
	}
	return data, nil
}

func (w *World) load(data []byte, from p2pnet.Source) error {
	s, err := decodeSection(data)
	if err != nil {
		return err
	}
	w.now = w.session.Now()
	switch from {
	case p2pnet.FromFile:
		return w.restore(s)
	case p2pnet.FromMirror:
		w.recoverHidden(s)
	case p2pnet.FromHandover:
		w.adoptSeqs(s)
		s.Seqs = map[p2pnet.PeerID]uint64{w.self: s.Seqs[w.self]} // a host that leaves has answered all that it got
		w.reconcile(s)
		w.nextID, w.handedOver = s.Next, true
	default:
		w.begin()
		w.adoptSeqs(s)
		w.reconcile(s)
		w.nextID, w.live, w.merging, w.ended = s.Next, true, false, nil
		for _, r := range w.pendingRequests() {
			if r.change != nil && (!s.numbersWrites(w.self) || r.message.Seq <= s.Seqs[w.self]) {
				r.change.Resend()
			}
		}
		w.Flush()
		w.runCallbacks()
	}
	return nil
}

func (w *World) adoptSeqs(s *section) {
	clear(w.seqs)
	maps.Copy(w.seqs, s.Seqs)
	w.lastSeq = max(w.lastSeq, s.Seqs[w.self]) // a restarted process carries on from its earlier self
}

func (w *World) onSync(_ *p2pnet.Snapshot, err error) {
	switch {
	case w.live || w.ended != nil:
	case err != nil:
		w.end(fmt.Errorf("no world came from the host: %w", err))
	default:
		w.end(noWorldError{})
	}
}

// noWorldError is a p2pnet.ErrNoHandler in words that fit a spawn or a write, which are no calls.
type noWorldError struct{}

func (noWorldError) Error() string { return "the host's game has no world" }
func (noWorldError) Unwrap() error { return p2pnet.ErrNoHandler }

// restore replaces the host's world with a saved one, whose peers and clock mean nothing here.
func (w *World) restore(s *section) error {
	if err := w.hostOnly(); err != nil {
		return err
	}
	if most := w.cfg.Limits.Objects; len(s.Objects) > most {
		return fmt.Errorf("%w: the saved world has %d objects, and the session may have %d", p2pnet.ErrLimit, len(s.Objects), most)
	}
	for i := range s.Objects {
		r := &s.Objects[i]
		if err := w.checkRestored(r); err != nil {
			return fmt.Errorf("object %d: %w", r.ID, err)
		}
		r.Owner, r.Avatar, r.Spawner, r.Ticket, r.Maker, r.Pose.Millis = w.self, false, 0, 0, 0, w.now.Milliseconds()
		if o := w.objects[r.ID]; o != nil { // late messages about the present object must not touch the restored one
			r.Term, r.Epoch = o.traits.Term+1, o.traits.Epoch+1
		}
	}
	for i := range s.Zones {
		s.Zones[i].Peers = nil
	}

	for _, o := range w.sorted() {
		w.withdraw(o)
	}
	for _, z := range slices.Backward(w.zoneRecords()) {
		w.announce(&message{Op: opUnzone, Name: z.Name})
	}
	w.reconcile(s)
	w.announce(&message{Op: opNextID, ID: w.nextID})
	for _, z := range w.zoneRecords() {
		w.announce(&message{Op: opZone, Zone: &z})
	}
	for _, o := range w.sorted() {
		w.review(o)
	}
	return nil
}

// checkRestored makes sure that an object from a file can be sent to clients.
func (w *World) checkRestored(r *record) error {
	for _, v := range r.Vars {
		if err := checkValue(v.value); err != nil {
			return err
		}
	}
	if r.Name != "" {
		if err := checkName("level object", r.Name); err != nil {
			return err
		}
	}
	return w.checkObjectSize(r.size())
}

// unconfirmed returns the level objects that wait for the host's word, by name.
func (w *World) unconfirmed() []*Object {
	var waiting []*Object
	for _, name := range slices.Sorted(maps.Keys(w.named)) {
		if o := w.named[name]; o.id == 0 && !o.gone {
			waiting = append(waiting, o)
		}
	}
	return waiting
}
