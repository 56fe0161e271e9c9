// Package capture records a session, and plays it again.
//
// [Start] keeps the last two minutes in memory, for [Recorder.Save], and can write the whole session to a file too.
// A capture has the events, the world's changes and motion, the roster and each link's figures, as this peer saw them.
// It has no password, token, secret key, join payload or IP address. The command "p2pnet inspect" explains one, and
// [Replay] makes a session of it.
package capture

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/internal/tap"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

const (
	defaultKeep   = 2 * time.Minute
	defaultMemory = 32 << 20
	leastMemory   = 64 << 10

	// A state is saved this often if it is small beside what has been recorded since the last, and otherwise less often.
	stateInterval, longestStateInterval = 10 * time.Second, time.Minute
	stateShare                          = 4
)

// Config is a recorder's settings. The zero value keeps the last two minutes, and writes no file.
type Config struct {
	// Path, if set, is a file for the whole capture. One that exists is moved aside: game.p2pcap becomes game.1.p2pcap.
	Path string
	// Voice records what players say. Otherwise only its bytes are counted.
	Voice bool
	// Omit names the events, calls and providers that hold the game's own secrets. Only their bytes are counted.
	Omit []string
	// Keep is how far back Save reaches: two minutes by default.
	Keep time.Duration
	// Memory bounds the bytes that are kept for Save, which reaches less far back if they do not suffice: 32 MiB by
	// default, and at least 64 KiB. As many may wait for a slow disk.
	Memory int
	// OnError is called once, inside Update, if the file cannot be written any more. The game and Save carry on.
	// Without it, the error goes to the session's logger.
	OnError func(error)
}

// Recorder captures one session.
type Recorder struct {
	session *p2pnet.Session
	inside  tap.Session
	cfg     Config
	header  capturefile.Header
	inbox   *inbox
	journal tap.Journal // nil without a world
	meter   meter
	undo    []func() // nil once it has stopped

	secondAt, stateAt time.Duration // when the last of each was recorded
	stateWanted       bool
	reported          bool // OnError has run

	mu   sync.Mutex // guards reel, which Save reads from any goroutine
	reel reel
}

// Start begins a capture of s and its world, which is nil if the game has none. Call it from the game's goroutine,
// after the game has registered its providers. A session has one recorder at a time.
//
// Now and then the recorder calls each provider's Save, on a client too.
func Start(s *p2pnet.Session, w *world.World, cfg Config) (*Recorder, error) {
	cfg.Keep, cfg.Memory, cfg.Omit = cmp.Or(cfg.Keep, defaultKeep), cmp.Or(cfg.Memory, defaultMemory), slices.Clone(cfg.Omit)
	switch {
	case cfg.Keep < 0 || cfg.Memory < leastMemory:
		return nil, fmt.Errorf("%w: a capture's Keep must not be negative, and its Memory must be at least %d", p2pnet.ErrBadConfig, leastMemory)
	case w != nil && w.Session() != s:
		return nil, fmt.Errorf("%w: the world belongs to another session", p2pnet.ErrBadConfig)
	case w == nil: // its state would stand still between two saves
		cfg.Omit = append(cfg.Omit, world.Section)
	}
	now, limits := s.Now(), s.Limits()
	r := &Recorder{
		session: s, inside: tap.OfSession(s), cfg: cfg, inbox: newInbox(s, &cfg), secondAt: now,
		header: capturefile.Header{
			Game: s.Game(), Self: s.ID(), Voice: cfg.Voice, Epoch: time.Now().Add(-now).UnixMilli(),
			Message: limits.Message, PeerQueue: limits.PeerQueue,
		},
		reel: reel{keep: cfg.Keep, memory: cfg.Memory},
	}
	stop, ok := r.inside.Observe(r.inbox)
	if !ok {
		return nil, fmt.Errorf("%w: the session is being captured already", p2pnet.ErrBadConfig)
	}
	if cfg.Path != "" {
		file, err := capturefile.Create(cfg.Path)
		if err != nil {
			stop()
			return nil, fmt.Errorf("cannot write the capture: %w", err)
		}
		r.reel.disk = startDisk(file, &r.header, cfg.Memory)
	}
	r.undo = append(r.inbox.listen(), stop, s.OnUpdate(r.update), r.inside.OnSettled(r.settle),
		s.OnSync(func(*p2pnet.Snapshot, error) { r.stateWanted = true }),
		s.OnHostChange(func(p2pnet.PeerID) { r.stateWanted = true }),
		s.OnDisconnect(func(p2pnet.DisconnectError) { r.stop() }))
	if w != nil {
		r.journal = tap.Record(w, &r.inbox.count)
		r.reel.packMotion, r.undo = r.journal.PackMotion, append(r.undo, r.journal.Stop)
	}
	r.meter.start(s.Stats())
	r.saveState(now)
	return r, nil
}

func (r *Recorder) update() {
	now := r.session.Now()
	r.collect(now, false)
	if now/time.Second != r.secondAt/time.Second {
		r.endSecond(now, true)
	}
	r.mu.Lock()
	recorded, stateSize, failure := r.reel.sinceState(), r.reel.stateSize, r.reel.failure()
	r.mu.Unlock()

	elapsed := now - r.stateAt
	r.stateWanted = r.stateWanted || recorded > max(r.cfg.Memory/stateShare, stateSize) ||
		elapsed >= longestStateInterval || elapsed >= stateInterval && recorded >= stateShare*stateSize
	if failure != nil && !r.reported {
		r.report(failure)
	}
}

// settle is where states are saved. Anywhere else, an event that this peer has raised and not
// handled yet would be neither in the state nor after it.
func (r *Recorder) settle() {
	if r.stateWanted {
		now := r.session.Now()
		r.collect(now, false)
		r.endSecond(now, false)
		r.saveState(now)
	}
}

func (r *Recorder) report(err error) {
	r.reported = true
	if r.cfg.OnError != nil {
		r.cfg.OnError(err)
	} else {
		r.session.Logger().Error("the capture is cut short", "error", err)
	}
}

// collect moves what has happened onto the reel, with the world's changes in their places among the session's entries.
func (r *Recorder) collect(now time.Duration, last bool) {
	var pieces []tap.Piece
	if r.journal != nil {
		pieces = r.journal.Take(last)
	}
	entries := r.inbox.take()
	if len(pieces)+len(entries) == 0 {
		return
	}
	wall := time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	addPieces := func(before uint64) {
		for ; len(pieces) > 0 && pieces[0].After <= before; pieces = pieces[1:] {
			kind := capturefile.ChangesEntry
			if pieces[0].Motion {
				kind = capturefile.MotionEntry
			}
			r.reel.add(kind, min(pieces[0].Time, now), pieces[0].Data)
		}
	}
	for _, e := range entries {
		addPieces(e.number)
		r.reel.add(e.kind, now-wall.Sub(e.at), e.payload)
	}
	addPieces(r.inbox.count.Load())
}

// endSecond closes a chunk. The links are measured only once a second, whatever else ends one.
func (r *Recorder) endSecond(now time.Duration, measure bool) {
	var links, counts []byte
	if measure {
		r.secondAt = now
		links, counts = r.meter.read(r.session.Stats(), r.inbox.takeCounts())
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if measure {
		r.reel.add(capturefile.LinksEntry, now, links)
		r.reel.add(capturefile.CountsEntry, now, counts)
	}
	r.reel.cut(now)
}

func (r *Recorder) saveState(now time.Duration) {
	s := r.session
	state := capturefile.State{Host: s.HostID(), Synced: s.Synced()}
	for _, p := range s.Peers() {
		state.Peers = append(state.Peers, capturefile.Peer(p))
	}
	for _, section := range s.Snapshot().Sections {
		if section.Err == nil && !slices.Contains(r.cfg.Omit, section.Name) { // the session has logged the error
			state.Sections = append(state.Sections, capturefile.Section{Name: section.Name, Data: section.Data})
		}
	}
	r.stateAt, r.stateWanted = now, false
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reel.addState(&state, now)
	if r.journal != nil {
		r.journal.Restart()
	}
}

// stop ends the recording, and does not wait for the disk.
func (r *Recorder) stop() {
	if r.undo == nil {
		return
	}
	now := r.session.Now()
	r.collect(now, true)
	r.endSecond(now, true)
	for _, undo := range r.undo {
		undo()
	}
	r.undo = nil
	r.reel.disk.finish()
}

// Save writes the last two minutes, or [Config].Keep, to a file, up to the last Update. One that exists is moved aside.
// Save waits for the disk. It is safe from any goroutine, and works after the session has ended.
func (r *Recorder) Save(path string) error {
	r.mu.Lock()
	chunks, err := r.reel.recent()
	r.mu.Unlock()
	if err != nil {
		return err
	}
	file, err := capturefile.Create(path)
	if err != nil {
		return fmt.Errorf("cannot save the capture: %w", err)
	}
	err = writeAll(file, &r.header, func(yield func(capturefile.Chunk, error) bool) {
		for _, c := range chunks {
			if !yield(c, nil) {
				return
			}
		}
	})
	if err := errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("cannot save the capture: %w", err)
	}
	return nil
}

// Close ends the capture, as the end of the session does, and waits for the file to be written, but not for a disk
// that takes nothing for five seconds. It returns why the file is cut short, if it is. Call it from the game's goroutine.
func (r *Recorder) Close() error {
	r.stop()
	r.reel.disk.wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.reel.failure()
}
