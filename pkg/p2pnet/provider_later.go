package p2pnet

import (
	"bytes"
	"sync"
)

// A draft is a joiner's snapshot, some of whose sections may be still to come from [Provider].SaveLater.
type draft struct {
	session  *Session
	member   *member
	parcel   *parcel
	snapshot *Snapshot
	missing  int
}

// saveFor saves every provider for a joiner, and sends the snapshot once all have answered.
func (s *Session) saveFor(viewer Viewer, m *member, p *parcel) {
	d := &draft{session: s, member: m, parcel: p}
	d.snapshot = s.providers.gather(viewer, func(p provider) bool { return p.SaveLater == nil })
	for provider := range s.providers.all.Each {
		if provider.SaveLater != nil {
			d.ask(provider, viewer)
		}
	}
	if d.missing == 0 {
		d.send()
		return
	}
	for i, section := range d.snapshot.Sections { // a provider may reuse its buffer before the last has answered
		d.snapshot.Sections[i].Data = bytes.Clone(section.Data)
	}
	s.asHost(func(h *host) { h.snapshots.postpone(m, p) })
}

func (d *draft) ask(p provider, viewer Viewer) {
	i := len(d.snapshot.Sections)
	d.snapshot.Sections = append(d.snapshot.Sections, Section{ID: p.id, Name: p.name})
	d.missing++
	var once sync.Once
	done := func(data []byte, err error) {
		once.Do(func() {
			data = bytes.Clone(data)
			d.session.Later(func() { d.fill(&d.snapshot.Sections[i], data, err) })
		})
	}
	err := contain(func() error {
		p.SaveLater(viewer, done)
		return nil
	})
	if err != nil {
		done(nil, err)
	}
}

func (d *draft) fill(section *Section, data []byte, err error) {
	section.Data, section.Err = data, err
	if err != nil {
		section.Data = nil
		d.session.log.Error("a provider could not save", "name", section.Name, "error", err)
	}
	d.missing--
	if d.missing == 0 {
		d.send()
	}
}

func (d *draft) send() {
	s, cfg := d.session, &d.session.core.env.cfg
	if cfg.Rejoin { // this host may come to need another's snapshot
		s.keepForNextHost(d.snapshot)
	}
	state := d.snapshot.encode()
	if len(state.data) <= cfg.Limits.Snapshot {
		d.parcel.prepare(state)
	}
	s.asHost(func(h *host) { h.expelFor(d.member, h.snapshots.complete(d.member, d.parcel, len(state.data))) })
}
