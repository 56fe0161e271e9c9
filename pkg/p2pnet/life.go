package p2pnet

import (
	"log/slog"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
)

type phase uint8

const (
	phaseJoining phase = iota
	phaseRunning
	phaseHandingOver // the game is out of the session, and its state is on the way to the heir
	phaseClosing     // only goodbyes are left
	phaseDone
)

// life is how far the session has got, and the one way to end it.
type life struct {
	env   *env
	links *linkTable
	mail  *mailbox
	calls *callTable
	door  *door

	phase   phase
	why     *DisconnectError // set once the session is over for the game
	joinErr error
	closeAt time.Time // when the game asked to leave
}

func (f *life) running() bool { return f.phase == phaseRunning }

// end ends the session for this peer. Links that are still open are told why.
func (f *life) end(why DisconnectError) {
	if f.phase >= phaseClosing {
		return
	}
	if f.phase == phaseJoining && f.joinErr == nil {
		f.joinErr = &why
	}
	f.phase, f.links.undelivered = phaseClosing, false
	for _, l := range slices.Clone(f.links.all) {
		switch l.state {
		case linkOpen:
			l.sayGoodbye(why)
		case linkDialed: // a late welcome must find nothing
			f.links.remove(l)
		default:
		}
		if l.state == linkRepeating && !l.goodbye.essential { // a mere "bye" is not worth the caller's time
			l.abandon()
		}
	}
	f.endForGame(why)
}

// endForGame tells the game, once, that its session is over.
func (f *life) endForGame(why DisconnectError) {
	if f.why != nil {
		return
	}
	f.why = &why
	f.calls.failAll(f.why)
	f.mail.notify(&notice{kind: noticeDisconnect, why: why})
	f.door.refuseAll("the session has ended")
	f.env.log(slog.LevelInfo, "the session ended", slog.String("reason", string(why.Reason)), slog.String("message", why.Message))
}

func (f *life) failJoin(err error) {
	f.joinErr = err
	f.end(DisconnectError{ReasonTimeout, "gave up joining"})
}

// crash ends the session after a panic. Nothing in the core can be trusted then, so the goodbyes are only attempted.
func (f *life) crash(cause error) {
	if f.why != nil && f.why.Reason == ReasonPanic {
		return
	}
	why := DisconnectError{ReasonPanic, cause.Error()}
	f.mail.source = nil
	_ = guard.Run(func() { f.endForGame(why) }) // the first panic is the one to report
	_ = guard.Run(func() {
		for _, l := range f.links.all {
			// Players who could elect a new host are not told, since silence is what makes them do so.
			if l.open() && (l.toHost || !f.env.rules.Migrate) {
				l.sendLast(bye(DisconnectError{ReasonEnded, "it stopped after an internal error"}))
			}
		}
	})
	f.phase, f.why, f.mail.news, f.links.undelivered = phaseDone, &why, true, false
}
