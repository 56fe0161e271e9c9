package soak

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lobby"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/predict"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// The game has four kinds of object.
const (
	// Each player keeps a chest. Everyone sees it, and its owner and the host write it at once.
	// Nothing may refuse those writes, so the rules follow every one of them.
	chest = "chest"
	// A rocket is spawned, moved and despawned by one player.
	rocket = "rocket"
	// Crates change hands and zones all the time, so a write to one may be dropped.
	crate = "crate"
	// A walker is a player's avatar. It is predicted, and takes its player in and out of the zones.
	walker = "walker"
)

// letter is the payload of a session event, a call or an answer.
type letter struct {
	Stamp   stamp
	Padding []byte
}

var (
	noteEvent     = p2pnet.NewEvent[letter]("note")
	noise         = p2pnet.NewEvent[[]byte]("noise", p2pnet.Unreliable)
	rollCallEvent = p2pnet.NewEvent[int]("roll call")
	buyCall       = p2pnet.NewCall[letter, letter]("buy")
)

// stride is a walker's input. Serial counts the inputs of one process.
type stride struct{ Process, Serial, Step int }

// trackLength is how many steps of 10 cm take a walker round its track.
const trackLength = 300

// player is one process. A player who restarts is a new one with the same identity.
type player struct {
	*sessiontest.Peer
	game     *game
	journal  *journal
	dice     dice
	process  int
	identity p2pnet.Identity
	key      p2pnet.Key

	world              *world.World
	birth, label, gold *world.Var[stamp]
	cargo              *world.Var[[]byte]
	bag                *world.List[stamp] // a torch, which is overwritten, and then items, which are appended
	ping               *world.Event[stamp]
	walkers            *predict.Predictor[stride, int]
	animation          animation
	lobby              *lobby.Lobby
	stage              stagehand
	vault              []byte // state that only the host has, and that makes a handover long

	keyed

	serial      int
	strides     int                     // inputs that it made
	applied     atomic.Int64            // the latest of them that a host applied
	unanswered  int                     // requests to the world whose done has not run
	spawning    map[string]bool         // the kinds that it is waiting for
	exploding   map[world.ObjectID]bool // the rockets that it has asked to despawn
	wish        *bool                   // what it last told the lobby in this round
	rollCall    int                     // the number of the latest
	heard       int                     // how many players it has heard in that roll call
	roster      map[p2pnet.PeerID]bool
	host        p2pnet.Key
	lastHost    p2pnet.Key
	sessionTime time.Duration

	current    bool        // its world follows the host's changes, and is not waiting for a snapshot or loading one
	early      bool        // it follows a new host's changes ahead of that host's snapshot
	handedOver bool        // it has just loaded the last host's state
	arrived    atomic.Bool // it has had its first snapshot
	going      bool        // the round has told it to leave or crash
}

func (p *player) String() string { return fmt.Sprintf("p%d (peer %d)", p.process, p.ID()) }

// setUp is what a game does between Host or Join and its first Update.
func (p *player) setUp() {
	p.current = p.IsHost()
	p.arrived.Store(p.IsHost())
	p.spawning, p.exploding = map[string]bool{}, map[world.ObjectID]bool{}
	p.roster = map[p2pnet.PeerID]bool{p.ID(): true}
	p.rememberHost()
	p.Loop = p.frame

	// These two come before the world's own, so that its callbacks find current already false.
	p.game.Check(p.Provide("vault", p2pnet.Provider{Save: p.saveVault, Load: p.loadVault}))
	p.OnHostChange(func(host p2pnet.PeerID) { p.current, p.early = false, p.current && host != p.ID() })

	var worldErr, predictErr, lobbyErr error
	p.world, worldErr = world.New(p.Session, p.game.settings.world)
	p.game.Check(worldErr)
	p.walkers, predictErr = predict.New(p.world, predict.Config[stride, int]{
		Kind:  walker,
		Tick:  frame,
		Start: func(o *world.Object) int { return int(o.Latest().Pose.Pos.X * 10) },
		Step:  func(_ *world.Object, at int, in stride) int { return (at + in.Step) % trackLength },
		Pose:  func(at int) geom.Pose { return geom.Pose{Pos: geom.Vec3{X: float64(at) / 10}} },
	})
	p.lobby, lobbyErr = lobby.New(p.Session, lobby.Config{Countdown: time.Second})
	p.game.Check(errors.Join(predictErr, lobbyErr))

	p.watchWorld()
	p.watchAnimation()
	p.watchShelves()
	p.watchScenes()
	p.watchMessages()
	p.watchRoster()
	p.watchMerges()
	p.walkers.OnInput(p.onInput)
}

func (p *player) frame() {
	p.Update()
	if p.Err() != nil {
		p.Stalled = true
		return
	}
	now := p.Now()
	if now < p.sessionTime {
		p.journal.fail("the clock never runs backwards", "%v went from %v to %v", p, p.sessionTime, now)
	}
	p.sessionTime = now
	p.loadScene()
	if p.game.playing && p.arrived.Load() && (time.Now().Before(p.game.lull) || p.dice.oneIn(8)) {
		p.act()
	}
}

func (p *player) saveVault(viewer p2pnet.Viewer) ([]byte, error) {
	if viewer.Full {
		return p.vault, nil
	}
	return nil, nil
}

func (p *player) loadVault(data []byte, from p2pnet.Source) error {
	p.current, p.early = false, false
	if from == p2pnet.FromHandover {
		p.handedOver = true
		if !slices.Equal(data, p.vault) {
			p.journal.fail("a handover carries the whole state", "%v got %d bytes that are not the %d saved", p, len(data), len(p.vault))
		}
	}
	return nil
}

// watchWorld reports to the journal each stamp that the world shows.
func (p *player) watchWorld() {
	w := p.world
	p.birth, p.label = world.NewVar[stamp](w, "birth"), world.NewVar[stamp](w, "label")
	p.gold, p.cargo = world.NewVar[stamp](w, "gold", world.HostWrites), world.NewVar[[]byte](w, "cargo")
	p.bag, p.ping = world.NewList[stamp](w, "bag"), world.NewEvent[stamp](w, "ping")

	w.OnSpawn(func(o *world.Object) {
		p.journal.saw(p, p.birth.Get(o), p.current && !slices.Contains([]string{crate, litter, diary, bookmark}, o.Kind())) // Those may only be coming into view.
		for _, s := range append(p.bag.Get(o), p.label.Get(o), p.gold.Get(o), stampAt(o.Latest().Pose)) {
			p.journal.saw(p, s, false)
		}
	})
	w.OnDespawn(p.onDespawn)
	w.OnMove(func(o *world.Object, s world.Sample) {
		if o.Kind() == chest { // Of its moves, only the teleports are reliable and have a place in the order.
			p.journal.saw(p, stampAt(s.Pose), p.current && s.Cut)
		}
	})
	p.label.OnChange(func(_ *world.Object, before, after stamp, _ p2pnet.PeerID) {
		// A writer shows its own value until the host has answered. If that is a refusal, it sees the true one late.
		p.journal.saw(p, after, p.current && before.Process != p.process)
	})
	p.gold.OnChange(func(_ *world.Object, _, s stamp, _ p2pnet.PeerID) { p.journal.saw(p, s, p.current) })
	p.bag.OnChange(func(o *world.Object, change world.ListChange[stamp], _ p2pnet.PeerID) {
		switch change.Op {
		case world.Inserted:
			p.journal.saw(p, change.New, p.current)
		case world.Updated:
			p.journal.saw(p, change.New, p.current && !o.Mine())
			if p.early && o.Kind() == chest && !o.Mine() {
				p.journal.sawEarly(p, change.New)
			}
		case world.Replaced:
			for i, s := range p.bag.Get(o) {
				p.journal.saw(p, s, p.current && i > 0)
			}
		}
	})
	p.ping.On(func(_ *world.Object, _ p2pnet.PeerID, s stamp) { p.received(s) })
}

// onDespawn relies on how rockets end: their owner moves them to a stamp, and despawns them as its next act.
func (p *player) onDespawn(o *world.Object) {
	if o.Kind() != rocket {
		return
	}
	last := stampAt(o.Latest().Pose)
	if a := p.journal.find(last); a != nil && a.kind == lastPose {
		p.journal.saw(p, last, false)
		p.journal.saw(p, stamp{Process: last.Process, Serial: last.Serial + 1}, p.current)
	} else if p.current {
		p.journal.suspect("a despawn follows the last pose", "%v saw rocket %d end at %v", p, o.ID(), o.Latest().Pose.Pos)
	}
}

func (p *player) watchMessages() {
	p.game.Check(errors.Join(
		noise.On(p.Session, func(p2pnet.PeerID, []byte) {}),
		rollCallEvent.On(p.Session, func(_ p2pnet.PeerID, number int) {
			if number == p.rollCall {
				p.heard++
			}
		}),
		noteEvent.On(p.Session, func(from p2pnet.PeerID, l letter) {
			if !p.roster[from] {
				p.journal.fail("a message comes between its sender's join and leave", "%v got %v from peer %d", p, l.Stamp, from)
			}
			p.received(l.Stamp)
		}),
		buyCall.Handle(p.Session, func(_ p2pnet.PeerID, l letter) (letter, error) {
			p.received(l.Stamp)
			return p.sell(p.journal.find(l.Stamp)), nil
		}),
	))
}

func (p *player) received(s stamp) {
	if p.journal.find(s) == nil {
		p.journal.fail("nothing arrives after a roll call that was raised later", "%v got %v, which is not of this round", p, s)
	}
	p.journal.saw(p, s, true)
}

func (p *player) onInput(_ *world.Object, in stride) {
	owner := p.game.cast.process(in.Process)
	if last := owner.applied.Swap(int64(in.Serial)); last != int64(in.Serial-1) {
		p.journal.suspect("each input is applied once and in order", "%v applied input %d of %v after %d", p, in.Serial, owner, last)
	}
}

func (p *player) watchRoster() {
	j := p.journal
	p.OnJoin(func(other p2pnet.Peer) {
		p.setListed(other.ID, true)
		if other.Key == p.lastHost { // It has come back as a player.
			p.lastHost = p2pnet.Key{}
		}
		if other.ID == p.HostID() { // The winner of a merge may join the roster only after OnHostChange.
			p.host = other.Key
		}
	})
	p.OnLeave(func(other p2pnet.Peer, why p2pnet.DisconnectError) {
		p.setListed(other.ID, false)
		if !p.IsHost() {
			return
		}
		j.tell("%v drops peer %d: %s", p, other.ID, why.Reason)
		if other.Key != p.lastHost && why.Reason != p2pnet.ReasonLeft {
			j.edit(func(r *record) {
				c := r.of(p.game.cast.withKey(other.Key))
				c.dropped, c.tooSlow = true, c.tooSlow || why.Reason == p2pnet.ReasonTooSlow
			})
		}
	})
	p.OnAway(func(other p2pnet.Peer) { j.tell("%v: peer %d is away", p, other.ID) })
	p.OnBack(func(other p2pnet.Peer) { j.tell("%v: peer %d is back", p, other.ID) })
	p.OnHostChange(p.onHostChange)
	p.OnSync(func(_ *p2pnet.Snapshot, err error) {
		j.tell("%v has the snapshot of peer %d", p, p.HostID())
		if err == nil {
			p.current = true
			p.arrived.Store(true)
			j.edit(func(r *record) { r.of(p).synced, r.of(p).syncedBy = j.now(), append(r.of(p).syncedBy, p.host) })
		} else {
			j.fail("a snapshot loads in full", "%v: %v", p, err)
		}
	})
	p.OnDisconnect(func(why p2pnet.DisconnectError) { j.tell("%v has ended: %v", p, &why) })
}

func (p *player) setListed(id p2pnet.PeerID, listed bool) {
	if p.roster[id] == listed {
		p.journal.fail("joins and leaves alternate", "%v was told twice that peer %d is there: %v", p, id, listed)
	}
	p.roster[id] = listed
}

func (p *player) onHostChange(host p2pnet.PeerID) {
	j := p.journal
	j.edit(func(r *record) { r.of(p).hostChange = j.now() })
	p.lastHost = p.host
	p.rememberHost()
	if host != p.ID() {
		j.tell("%v follows peer %d", p, host)
		return
	}
	j.tell("%v takes over (with a handover: %v)", p, p.handedOver)
	change := takeover{from: p.game.cast.withKey(p.lastHost), to: p, at: j.now(), handedOver: p.handedOver}
	j.edit(func(r *record) {
		r.takeovers = append(r.takeovers, change)
		r.of(p).synced = change.at
	})
	p.current, p.handedOver = true, false
	p.arrived.Store(true)
}

func (p *player) rememberHost() {
	host, _ := p.Session.Peer(p.HostID())
	p.host = host.Key
}
