package world

import (
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/delta"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

// This file is the compact encoding of reliable messages. The same functions write and read it, and
// the order of their calls is the format. The encoding that every release reads is in message.go.

// The series of ids in a batch. Spawns and despawns are far apart, but each is near the last of its own sort.
const (
	touchedIDs = iota
	shownIDs
	removedIDs
	otherIDs
)

func (op op) series() int {
	switch op {
	case opWrite, opValue, opEvent, opPose, opTraits:
		return touchedIDs
	case opObject:
		return shownIDs
	case opDespawn, opHide:
		return removedIDs
	}
	return otherIDs
}

// hasCompactForm reports whether fields covers all of m. Zones, scenes and bequests are too rare to need it.
func (m *message) hasCompactForm() bool { return m.Zone == nil && m.Scene == nil && m.Op != opPass }

// fields describes m. The host's id matters only for writing.
func (m *message) fields(f *delta.Fields, host p2pnet.PeerID) {
	delta.Fixed(f, &m.Op)
	if present(f, &m.Object) {
		delta.ID(f, m.Op.series(), &m.Object.ID)
		delta.Number(f, &m.ID)
		m.Object.fields(f, host)
	} else {
		delta.ID(f, m.Op.series(), &m.ID)
	}
	nameField(f, &m.Name)
	peerField(f, &m.Peer, host)
	if f.Flag(len(m.Edits) > 0) {
		editFields(f, &m.Edits)
	}
	if f.Flag(len(m.Data) > 0) {
		f.Value(&m.Data)
	}
	delta.Fixed(f, &m.Access)
	delta.Counter(f, &m.Seq)
	delta.Counter(f, &m.Ticket)
	if present(f, &m.Pose) {
		m.Pose.fields(f)
	}
	delta.Number(f, &m.Epoch)
	delta.Number(f, &m.Cuts)
	f.Bool(&m.Moving)
	if present(f, &m.Velocity) {
		f.Floats(m.Velocity[:])
	}
	delta.Fixed(f, &m.Presence)
	delta.Fixed(f, &m.Code)
	f.Text(&m.Text)
	delta.Number(f, &m.Term)
	delta.Fixed(f, &m.To)
	m.parentFields(f)
}

func (r *record) fields(f *delta.Fields, host p2pnet.PeerID) {
	f.Name(&r.Kind)
	peerField(f, &r.Owner, host)
	r.Pose.fields(f)
	tableFields(f, &r.Vars)
	tableFields(f, &r.Access)
	nameField(f, &r.Zone)
	f.Text(&r.Name)
	for _, flag := range []*bool{&r.Avatar, &r.Temporary, &r.Locked, &r.Global, &r.OnDemand, &r.HostDriven, &r.Keep, &r.Persistent, &r.Unique} {
		f.Bool(flag)
	}
	if f.Flag(r.Priority != 0) {
		priority := []float64{r.Priority}
		f.Floats(priority)
		if f.Reading() {
			r.Priority = priority[0]
		}
	}
	delta.Number(f, &r.Spawner)
	delta.Counter(f, &r.Ticket)
	delta.Fixed(f, &r.Maker)
	delta.Number(f, &r.Term)
	delta.Number(f, &r.Epoch)
	delta.Number(f, &r.Cuts)
}

func (p *exactPose) fields(f *delta.Fields) {
	delta.Counter(f, &p.Millis)
	f.Floats(p.Pos[:])
	f.Floats(p.Rot[:])
}

// present codes whether a pointer is set, and when reading gives it something to point to.
func present[T any](f *delta.Fields, p **T) bool {
	set := f.Flag(*p != nil)
	if set && f.Reading() {
		*p = new(T)
	}
	return set
}

func nameField(f *delta.Fields, name *string) {
	if f.Flag(*name != "") {
		f.Name(name)
	}
}

// peerField keeps the ids of clients out of the form, or each would need its own copy of every form.
func peerField(f *delta.Fields, peer *p2pnet.PeerID, host p2pnet.PeerID) {
	if f.Flag(*peer == host) {
		delta.Fixed(f, peer)
	} else {
		delta.Number(f, peer)
	}
}

func tableFields(f *delta.Fields, t *value.Table) {
	for i := range f.FixedCount(len(*t), value.MaxEntries) {
		var e value.Entry
		if !f.Reading() {
			e = (*t)[i]
		}
		f.Name(&e.Name)
		f.Value(&e.Data)
		if f.Reading() {
			t.Set(e.Name, e.Data)
		}
	}
}

// An edit apart from its data is one number: its op in the lowest two bits, then this bit, then its index.
// A map's edits have no index, so they take op 0, with the index 1 for a put and 2 for a delete.
const (
	editForced     = 4
	editIndexShift = 3
)

func editCode(e *edit) int {
	code := e.Index<<editIndexShift | int(e.Op)
	switch {
	case e.Keyed():
		code = int(e.Op-value.Remove) << editIndexShift
	case e.Op == value.Replace:
		code = 0
	}
	if e.Forced {
		code |= editForced
	}
	return code
}

func editFields(f *delta.Fields, edits *[]edit) {
	n := len(*edits)
	plain := f.Flag(n == 1 && editCode(&(*edits)[0]) == 0)
	if plain {
		n = 1
	} else {
		n = f.Count(n, maxEdits)
	}
	if f.Reading() {
		*edits = make([]edit, n)
	}
	if plain {
		f.Value(&(*edits)[0].Data)
		return
	}
	var values []*[]byte
	for i := range *edits {
		e := &(*edits)[i]
		code := f.Int(editCode(e))
		if f.Reading() {
			*e = edit{Op: value.Op(code & (editForced - 1)), Forced: code&editForced != 0, Index: code >> editIndexShift}
			if e.Op == value.Replace && (e.Index == 1 || e.Index == 2) {
				e.Op = value.Remove + value.Op(e.Index)
			}
			if code&(editForced-1) == int(value.Replace) { // only a list's edits have an index
				e.Index = 0
			}
		}
		if e.Op != value.Remove {
			values = append(values, &e.Data)
		}
	}
	f.Values(len(values), func(i int) *[]byte { return values[i] })
}

// decodeChanges reads a batch, or one message.
func decodeChanges(d *delta.ChangeDecoder, data []byte) ([]*message, error) {
	if !delta.IsBatch(data) {
		m, err := decodeMessage(data)
		if err != nil {
			return nil, err
		}
		return []*message{m}, nil
	}
	var all []*message
	err := d.Read(data, func(f *delta.Fields) {
		m := new(message)
		m.fields(f, 0)
		all = append(all, m)
	})
	for i := 0; i < len(all) && err == nil; i++ {
		err = all[i].check()
	}
	if err != nil {
		return nil, err
	}
	return all, nil
}
