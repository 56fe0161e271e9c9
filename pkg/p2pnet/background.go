package p2pnet

import (
	"context"
	"log/slog"
)

// backgroundLoop runs the game's code that does not wait for Update: Background
// handlers, filters of unreliable events, the trace and the logger.
func (s *Session) backgroundLoop() {
	defer close(s.drained)
	var w backgroundWork
	for stopped := false; !stopped; {
		<-s.wakeBack
		stopped = s.runBackground(&w)
	}
}

type backgroundWork struct {
	messages batch
	traces   []Packet
	logs     []slog.Record
	ids      []PeerID
}

func (s *Session) runBackground(w *backgroundWork) (stopped bool) {
	s.do(func(c *core) {
		stopped = s.stopped
		w.messages.refill(&c.mail.background)
		w.traces, c.env.traces = c.env.traces, w.traces[:0]
		w.logs, c.env.logs = c.env.logs, w.logs[:0]
		s.inHandler.Store(len(w.messages.items) > 0 && !stopped)
	})
	for _, record := range w.logs {
		if s.log.Enabled(context.Background(), record.Level) {
			_ = s.log.Handler().Handle(context.Background(), record) // a failing logger has nowhere to report to
		}
		s.reported.Add(1)
	}
	for _, packet := range w.traces {
		s.core.env.cfg.Trace(packet)
		s.reported.Add(1)
	}
	clear(w.traces)
	forwarded := false
	for it := w.messages.pop(); it != nil && !stopped; it = w.messages.pop() {
		r := s.events.find(it.ID, it.Name)
		if it.origin != nil && r.filter != nil && s.IsHost() {
			forwarded = true
			if !s.forwardFiltered(it, r, w) {
				continue
			}
		}
		for _, handle := range r.handlers {
			handle(&it.message)
		}
	}
	s.inHandler.Store(false)
	if forwarded {
		s.pump(nil)
	}
	return stopped
}

// forwardFiltered passes on an unreliable message, and reports whether the host's own handlers should run now.
func (s *Session) forwardFiltered(it *item, r *registration, w *backgroundWork) bool {
	it.To = s.filtered(&it.message, r.filter, w.ids)
	w.ids = it.To.Many
	runNow := false
	s.asHost(func(h *host) {
		h.router.forward(&it.message, r.rules, nil)
		self := h.roster.self
		switch {
		case !it.To.Includes(self, it.From, self):
		case r.rules&Background == 0:
			h.mail.pushUnreliable(&it.message, it.origin)
		default:
			runNow = true
		}
	})
	return runNow
}
