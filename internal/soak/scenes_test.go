package soak

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// The game's other objects are Keep. These are for scenes, and for players who come back.
const (
	// A gate is a level object, which every peer registers in each scene.
	gate = "gate"
	// A troll is spawned once in each scene, by the host that loads it.
	troll = "troll"
	// Litter is dropped by anyone, and marked with the scene.
	litter = "litter"
	// A diary is Persistent, and each player asks for one whenever it likes.
	diary = "diary"
	// A bookmark is Persistent too, and its player attaches it to the diary. Either may be the older.
	bookmark = "bookmark"
)

// stagehand loads scenes for one player, each at a pace of its own.
type stagehand struct {
	scene   *world.Var[string] // in which an object was made
	author  *world.Var[p2pnet.Key]
	loadAt  time.Time // zero unless it is loading
	gate    *world.Object
	ready   bool
	changes int
}

func (p *player) watchScenes() {
	w, s := p.world, &p.stage
	s.scene, s.author, s.ready = world.NewVar[string](w, "scene"), world.NewVar[p2pnet.Key](w, "author"), true
	w.OnScene(func(name string) {
		p.journal.tell("%v loads %q", p, name)
		s.loadAt, s.gate, s.ready = time.Now().Add(p.dice.between(0, pick(p.dice, 100*ms, 3*time.Second))), nil, false
	})
	w.OnSceneReady(func(name string, _ []p2pnet.PeerID) {
		if s.ready || !s.loadAt.IsZero() || name != w.Scene() {
			p.journal.fail("a scene is ready once, after its load", "%v was told of %q in %q", p, name, w.Scene())
		}
		s.ready = true
	})
}

// loadScene finishes a load whose time has come. It tries again in the next frame if the queue is full.
func (p *player) loadScene() {
	w, s := p.world, &p.stage
	if s.loadAt.IsZero() || time.Now().Before(s.loadAt) {
		return
	}
	var err error
	made := []world.Initial{s.scene.Initial(w.Scene())}
	if w.Scene() != "" {
		s.gate, err = w.Register(gate, world.Spec{Kind: gate, Global: true, Vars: made})
	}
	if err == nil && w.SceneIsNew() {
		_, err = w.Spawn(world.Spec{Kind: troll, Global: true, Vars: made}, nil)
	}
	if p.accepted(cmp.Or(err, w.Loaded())) {
		s.loadAt = time.Time{}
	}
}

func (p *player) playScene() {
	w, s := p.world, &p.stage
	switch n := p.dice.IntN(25); {
	case !p.game.settings.scenes:
	case n == 0 && p.IsHost() && p.current:
		s.changes++
		p.accepted(w.SetScene(fmt.Sprintf("scene %d of p%d", s.changes, p.process), pick(p.dice, 0, time.Second)))
	case n < 3:
		p.spawnOnce(world.Spec{Kind: litter, Temporary: true, Pose: p.somewhere(), Vars: []world.Initial{s.scene.Initial(w.Scene())}})
	case n < 6:
		p.spawnOnce(world.Spec{Kind: diary, Persistent: true, Unique: true, Locked: true, Global: true, Vars: []world.Initial{s.author.Initial(p.key)}})
	case n < 10:
		p.markDiary()
	}
}

func (p *player) markDiary() {
	mark, book := p.oneOf(p.owned(bookmark)), p.oneOf(p.owned(diary))
	if mark == nil {
		p.spawnOnce(world.Spec{Kind: bookmark, Persistent: true, Unique: true, Locked: true, Global: true})
	} else if book != nil {
		p.accepted(p.ask(func(done func(error)) error { return mark.Attach(book, done) }))
	}
}

func (p *player) sceneDiffers(host *player) string {
	switch w := p.world; {
	case w.Scene() != host.world.Scene():
		return fmt.Sprintf("is in %q, and the host in %q", w.Scene(), host.world.Scene())
	case !p.stage.ready:
		return fmt.Sprintf("waits for %q to be ready", w.Scene())
	case w.Scene() != "" && !slices.Equal(p.objects(gate), []*world.Object{p.stage.gate}):
		return fmt.Sprintf("has %d gates, or not the one that it registered", len(p.objects(gate)))
	}
	return ""
}

func (v verdict) objectsBelongToTheirScene() {
	host := v.host
	if trolls := len(host.objects(troll)); host.world.Scene() != "" && trolls != 1 {
		v.journal.fail("one host fills a scene", "%q has %d trolls", host.world.Scene(), trolls)
	}
	for _, o := range slices.Concat(host.objects(gate), host.objects(troll), host.objects(litter)) {
		if made := host.stage.scene.Get(o); made != host.world.Scene() {
			v.journal.fail("a scene takes its objects along", "%s %d of %q is in %q", o.Kind(), o.ID(), made, host.world.Scene())
		}
	}
}

// diariesStayWithTheirAuthors checks that a diary which everyone had at the end of a round is never replaced.
func (v verdict) diariesStayWithTheirAuthors() {
	found := map[p2pnet.Key]stamp{}
	for _, o := range v.host.objects(diary) {
		owner, _ := v.host.Session.Peer(o.Owner())
		if _, second := found[owner.Key]; second || v.host.stage.author.Get(o) != owner.Key {
			v.journal.fail("a player has only its own diary", "%s", v.host.describe(o))
		}
		found[owner.Key] = v.host.birth.Get(o)
	}
	for _, peer := range v.host.Peers() {
		if birth, had := v.diaries[peer.Key]; had && found[peer.Key] != birth {
			v.journal.fail("a diary waits for its author", "peer %d had that of %v, and has that of %v", peer.ID, birth, found[peer.Key])
		} else if birth, has := found[peer.Key]; has {
			v.diaries[peer.Key] = birth
		}
	}
}

// bookmarksStayInTheirDiaries checks that one which everyone saw there at the end of a round never falls out.
func (v verdict) bookmarksStayInTheirDiaries() {
	for _, o := range v.host.objects(bookmark) {
		birth, inDiary := v.host.birth.Get(o), o.Parent() != nil
		if v.marked[birth] && !inDiary {
			v.journal.fail("what is put away stays attached", "%s", v.host.describe(o))
		}
		v.marked[birth] = inDiary
	}
}

// nextIdentity returns that of a player who has gone and is in no roster, or a new one.
func (r *round) nextIdentity(taken map[p2pnet.Key]bool) p2pnet.Identity {
	for _, peer := range r.firstHost.Peers() {
		taken[peer.Key] = true
	}
	former := r.cast.latest(func(p *player) bool { return !taken[p.key] })
	if former == nil || !r.settings.scenes || r.dice.oneIn(3) {
		return p2pnet.NewIdentity()
	}
	taken[former.key] = true
	return former.identity
}
