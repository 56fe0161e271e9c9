package p2pnet

import (
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/columns"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/patch"
)

// This file collects what a peer has of the session's state, so that the host can leave that out.
// None of it needs to be right: whatever the host does not find in it is sent.

// holdings returns the state that this peer has, in no particular order.
func (ps *providerSet) holdings() [][]byte {
	held := slices.Clone(ps.kept)
	for p := range ps.all.Each {
		if p.Have == nil {
			continue
		}
		err := contain(func() error {
			held = append(held, p.Have())
			return nil
		})
		if err != nil {
			ps.log.Error("a provider could not say what it has", "name", p.name, "error", err)
		}
	}
	if ps.known != nil {
		for _, section := range ps.known.Sections {
			held = append(held, section.Data)
		}
	}
	return slices.DeleteFunc(held, func(data []byte) bool { return len(data) == 0 })
}

// keep copies the sections whose providers cannot say what they have, for after a change of host.
// It comes before Load, which may change the data.
func (ps *providerSet) keep(snapshot *Snapshot) {
	described := map[string]bool{}
	for p := range ps.all.Each {
		described[p.name] = p.Have != nil
	}
	ps.kept = nil
	for _, section := range snapshot.Sections {
		if !described[section.Name] {
			ps.kept = append(ps.kept, slices.Clone(section.Data))
		}
	}
}

// keepForNextHost keeps what a later snapshot can be compared with, if there may be one.
func (s *Session) keepForNextHost(snapshot *Snapshot) {
	if get(s, func(c *core) bool { return c.env.rules.Migrate && !c.env.cfg.Tool }) {
		s.providers.keep(snapshot)
	}
}

// checkHoldings spares a joiner that has nothing the round trip in which the host would ask. It comes before the first request.
func (s *Session) checkHoldings() {
	if s.core.env.cfg.ManualSync || s.IsHost() { // it may have more by the time that it asks
		return
	}
	holds := len(s.providers.holdings()) > 0
	s.do(func(c *core) { c.env.mayHoldState = holds })
}

// describeHoldings answers the host's first question about a state that it is going to send.
func (s *Session) describeHoldings(base *comparedBase) {
	var mirror []byte
	awaited := false
	s.asClient(func(k *client) { awaited, mirror = k.up.sync.receiver.awaits(base), k.up.sync.receiver.mirror })
	if !awaited {
		return
	}
	held := s.providers.holdings()
	for i := range held {
		held[i], _ = columns.Split(held[i])
	}
	data := slices.Concat(append(held, mirror)...)
	data = data[:min(len(data), mostSnapshot)]
	summary, parts := patch.Summarize(base.Salt, data)
	s.asClient(func(k *client) {
		if k.up.sync.receiver.awaits(base) {
			base.data, base.summary = data, summary
			base.answer(parts)
		}
	})
}
