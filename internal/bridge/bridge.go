// Package bridge drives a session by commands, in JSON or as console lines, and reports
// what happens as typed events. It has no flags or terminal, and no files but those that Config.Files allows, so that
// any front end can use it, in a browser too. Each part has a file: roster, chat, lobby, world and so on.
package bridge

import (
	"cmp"
	"errors"
	"iter"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lobby"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/voicechat"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// Config is how a bridge takes part in one session. The zero value is ready to use.
type Config struct {
	World   world.Config
	Restore *p2pnet.Snapshot // for a host to start from
	Lobby   lobby.Config
	Voice   Voice
	Files   Files
	Capture Capture
	Saves   Saves
	Bans    Bans
	Impair  func(netsim.Schedule) // changes the link of the session's transports, for the command sim

	// Setup holds back the session's first update until the command begin, so that declarations come before all else.
	Setup bool

	Motion  float64       // Motion events a second; 0 for none
	Stops   bool          // without Motion, report where each move ends
	Stats   time.Duration // between Stats events; 0 for none
	Timeout time.Duration // how long quit waits without progress; 30 s by default
}

// A Bridge is a player that is told what to do by commands. It outlasts a session, so that
// a script can go on in the next. It belongs to one goroutine, on which the sink is called too.
type Bridge struct {
	*command.Dispatcher

	session  *p2pnet.Session
	synced   bool
	wishes   lobbyWishes
	exit     *exit
	lobby    *lobby.Lobby
	voice    *voicechat.Chat
	captures *captures

	beginBy      time.Time // zero unless the program is still setting up
	lastQuestion uint64
	approval     *approval
	providers    *providers
	world        *world.World
	objects      *worldCommands
	outbox       *outbox
	saves        *saves
	unsaved      error
}

// New returns a bridge without a session, which passes its events to sink.
func New(sink func(events.Event)) *Bridge { return &Bridge{Dispatcher: command.NewDispatcher(sink)} }

// A RestoreError says that Config.Restore or Saves.Resume could not be loaded.
type RestoreError struct{ error }

func (e RestoreError) Unwrap() error { return e.error }

// Attach takes part in a session that has not been updated yet, and emits Listening or Connected.
func (b *Bridge) Attach(s *p2pnet.Session, config Config) error {
	d, timeout := b.Dispatcher, cmp.Or(config.Timeout, 30*time.Second)
	b.captures.close() // of a session that has given way to this one
	d.PeerIs = newPeerNames(s).is
	w, err := world.New(s, config.World)
	if err != nil {
		return err
	}
	declared := newDeclarations(d, w)
	feed := WorldFeed{World: w, Emit: d.Emit, declared: declared}
	feed.Changes()
	if config.Motion > 0 {
		feed.Motion(config.Motion)
	} else if config.Stops {
		feed.stops()
	}
	// The files come before the first event, so that a bad one starts no session.
	config.Restore = cmp.Or(config.Saves.Resume, config.Restore)
	if err := restoreWorld(w, config.Restore, config.Saves.Resume != nil); err != nil {
		return RestoreError{err}
	}
	if err := loadBans(s, config.Bans.Initial); err != nil {
		return err
	}
	d.Emit(FirstEvent(s))

	outbox, glides := new(outbox), newGlides(w)
	b.session, b.synced, b.exit = s, false, attachExit(d, s, timeout, outbox, glides)
	watchSync(s, timeout, d.Emit, b.exit.request)
	attachRoster(d, s)
	attachBans(d, s, config.Bans)
	questions := attachQuestions(d, s, &b.lastQuestion)
	calls := attachCalls(d, s, outbox, questions)
	b.approval, b.providers = attachApproval(d, s, questions), attachProviders(d, s, questions, config.Restore)
	b.exit.providers = b.providers
	b.attachSetup(config.Setup, timeout)
	attachSession(d, w)
	if b.lobby, err = lobby.New(s, config.Lobby); err != nil {
		return err
	}
	if err := cmp.Or(attachChat(d, s, outbox, calls), attachLobby(d, s, b.lobby, &b.wishes)); err != nil {
		return err
	}
	if err := restoreRoom(s, config.Saves.Resume); err != nil {
		return RestoreError{err}
	}
	if b.exit.files, err = attachFiles(d, s, config.Files); err != nil {
		return err
	}
	attachOffers(d, b.exit.files, questions)
	attachStats(d, w, config.Stats)
	attachSim(d, s, config.Impair)
	b.objects, b.outbox = attachWorld(d, w, glides, declared), outbox
	declared.addCommands(d) // help lists commands in the order in which they were added
	config.Voice.HasOutput = config.Voice.HasOutput || config.Capture.Voice
	if b.voice, err = attachVoice(d, w, config.Voice); err != nil {
		return err
	}
	b.world, b.saves = w, attachSaves(d, s, config.Saves)
	b.captures, err = attachCapture(d, w, config.Capture)
	return err
}

// Update updates the session, emits its events, and answers the commands that are done.
func (b *Bridge) Update() {
	if b.holdsBack() {
		b.Poll()
		return
	}
	b.session.Update()
	if !b.synced && b.session.Synced() {
		b.synced = true
		b.Emit(events.Synced{})
	}
	b.Poll()
}

// Synced reports whether the session's state has arrived.
func (b *Bridge) Synced() bool { return b.synced }

// World returns the session's world.
func (b *Bridge) World() *world.World { return b.world }

// Lobby returns the session's lobby.
func (b *Bridge) Lobby() *lobby.Lobby { return b.lobby }

// VoiceChat returns the session's voice chat, for a microphone to write to and a speaker to read.
func (b *Bridge) VoiceChat() *voicechat.Chat { return b.voice }

// Finished reports whether it is time to call Leave: after quit or end, or a failure that the session cannot go on from.
func (b *Bridge) Finished() (finished bool, failure error) { return b.exit.requested, b.exit.failure }

// Quitting reports whether a quit or an end has been submitted.
func (b *Bridge) Quitting() bool { return b.exit != nil && b.exit.quitting }

// Leave closes the session, unless it is over already, and emits Disconnected. It waits for
// the goodbyes. See [command.Dispatcher.End] for what becomes of unanswered and queued commands.
func (b *Bridge) Leave(interrupted bool, queued iter.Seq[command.Request]) {
	b.unsaved = b.saves.close()
	undelivered := b.exit.close()
	b.session.Update()
	b.captures.close()
	if end, ok := errors.AsType[*p2pnet.DisconnectError](b.session.Err()); ok {
		lost := undelivered != nil && (end.Reason == p2pnet.ReasonLeft || end.Reason == p2pnet.ReasonEnded)
		b.End(events.Disconnected{Reason: end.Reason, Message: end.Message, Undelivered: lost}, end, interrupted, queued)
		if lost {
			b.Emit(events.Warning(undelivered.Error()))
		}
	}
}

// Unsaved returns why Leave could not save the world.
func (b *Bridge) Unsaved() error { return b.unsaved }

// Every calls f in the first update of s after each interval.
func Every(s *p2pnet.Session, interval time.Duration, f func()) {
	due := time.Now().Add(interval)
	s.OnUpdate(func() {
		if late := time.Since(due); late >= 0 {
			due = due.Add(late.Truncate(interval) + interval)
			f()
		}
	})
}

// Period converts a rate in hertz to an interval, of at most a day.
func Period(hertz float64) time.Duration {
	return time.Duration(min(1/hertz, 86400) * float64(time.Second))
}
