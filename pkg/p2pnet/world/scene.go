package world

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// SetScene changes the scene. Only the host may. It despawns every object but avatars and those that are Keep or
// Persistent, removes every zone that is not Keep, and frees the level objects' names. Then each peer gets OnScene.
// The name of the present scene loads that anew.
//
// OnSceneReady waits for slow players for at most timeout, or with 0 for as long as they are in the session.
// It always waits for the host.
func (w *World) SetScene(name string, timeout time.Duration) error {
	if err := cmp.Or(w.hostOnly(), checkName("scene", name)); err != nil {
		return err
	}
	if timeout < 0 {
		return fmt.Errorf("%w time-out for a scene: %v", ErrInvalid, timeout)
	}
	w.replica.now = w.replica.session.Now()
	w.host.startScene(name, timeout)
	return nil
}

// Scene returns the name of the present scene, or "" if the host has set none.
func (w *World) Scene() string { return w.replica.scene.Name }

// SceneIsNew reports whether it is for this peer to fill the scene with zones and spawned objects. That is so on the
// host, from SetScene until its Loaded. A scene that was restored, or that an earlier host loaded, has them already.
func (w *World) SceneIsNew() bool { return w.host != nil && w.replica.scene.Stage == sceneNew }

// OnScene calls f when this peer is to load a scene: after SetScene, on joining, and after Restore. The game
// loads it, registers its level objects and calls Loaded, in f or any number of frames later. If f is called again
// before that, the game must drop the load that is under way. A peer with no such callback counts as loaded at once.
func (w *World) OnScene(f func(name string)) (remove func()) { return w.replica.scene.onLoad.add(f) }

// Loaded says that this peer has loaded the scene of the last OnScene. A second call does nothing.
func (w *World) Loaded() error {
	if err := w.role.usable(); err != nil {
		return err
	}
	w.replica.finishLoading()
	w.role.advanceScene()
	return nil
}

// OnSceneReady calls f once for each scene, when all players have loaded it or the time has run out; late lists those
// who had not. A peer that is late itself, or joins afterwards, gets the call after its own Loaded.
func (w *World) OnSceneReady(f func(name string, late []p2pnet.PeerID)) (remove func()) {
	return w.replica.scene.onReady.add(func(s sceneRecord) { f(s.Name, slices.Clone(s.Late)) })
}

// sceneStage is how far the host has got with a scene. It counts down, so that a world without a scene is ready.
type sceneStage uint8

const (
	sceneReady    sceneStage = iota
	sceneBuilt               // a host has loaded it, so all its level objects are known
	sceneNew                 // the host is loading it
	sceneClearing            // the last scene's objects are being despawned
)

// sceneID tells one load of a scene from every other, also from those of another host.
type sceneID struct {
	Number uint32        `cbor:"number"`
	Maker  p2pnet.PeerID `cbor:"maker"`
}

// sceneRecord is what the host says about the scene.
type sceneRecord struct {
	sceneID
	Name    string          `cbor:"name"`
	Stage   sceneStage      `cbor:"stage,omitempty"`
	Timeout time.Duration   `cbor:"timeout,omitempty"`
	Late    []p2pnet.PeerID `cbor:"late,omitempty"`
}

func (s *sceneRecord) check() error {
	if s.Stage > sceneClearing || s.Timeout < 0 || len(s.Late) > maxZonePeers {
		return fmt.Errorf("%w scene", ErrInvalid)
	}
	if s.Name == "" {
		return nil
	}
	return checkName("scene", s.Name)
}

// scene is the host's scene, and how far this peer has got with it.
type scene struct {
	sceneRecord
	coming *sceneRecord // the next one, while the host clears this one away
	// partial says that the scene was filled while this peer had no host. Only a snapshot brings those objects.
	partial bool

	visit    int       // counts the scenes that this peer has entered
	loading  bool      // the game has yet to call Loaded
	unready  bool      // the game has yet to get OnSceneReady
	withheld []*Object // level objects that came during the load, and that the game may be about to register

	onLoad  hooks[string]
	onReady hooks[sceneRecord]
}

func (s *scene) built() bool { return s.Stage <= sceneBuilt }

func (t *traits) outlivesScene() bool { return t.Keep || t.Persistent || t.Avatar }

// enterScene starts this peer's load. It drops what is left of the last scene, as after changes that it has missed.
func (r *replica) enterScene(next sceneRecord, drop func(*Object)) {
	for _, o := range append(r.unconfirmed(), r.sorted()...) {
		if !o.gone && !o.traits.outlivesScene() {
			drop(o)
		}
	}
	r.cues.finishAll() // the last scene is not drawn any more
	maps.DeleteFunc(r.named, func(_ string, o *Object) bool { return !o.traits.Keep })

	s := &r.scene
	s.sceneRecord, s.coming, s.partial, s.loading, s.unready = next, nil, false, true, true
	s.withheld = slices.DeleteFunc(s.withheld, func(o *Object) bool { return o.gone })
	s.visit++
	r.duringVisit(func() {
		if !r.loadsScenes() {
			r.finishLoading()
		}
		s.onLoad.call(next.Name)
	})
}

// duringVisit queues f, and skips it if the scene has changed again by its turn.
func (r *replica) duringVisit(f func()) {
	visit := r.scene.visit
	r.callbacks.add(func() {
		if r.scene.visit == visit {
			f()
		}
	})
}

// loadsScenes reports whether the game will call Loaded. A tool need not.
func (r *replica) loadsScenes() bool { return len(r.scene.onLoad.list) > 0 && r.isPlayer(r.self) }

// withhold keeps a level object from the game's callbacks while the game may yet register it, and reports whether it did.
// So Register does the same on a peer that is slower than the host as on one that is faster.
func (r *replica) withhold(o *Object) bool {
	s := &r.scene
	if !s.loading || o.traits.Name == "" || o.registered || !r.loadsScenes() {
		return false
	}
	if len(s.withheld) > 2*len(r.named) { // objects may come and go for as long as the load takes
		s.withheld = slices.DeleteFunc(s.withheld, func(o *Object) bool { return o.gone })
	}
	o.withheld, o.spawning, s.withheld = true, true, append(s.withheld, o)
	return true
}

// claimWithheld gives the game an object that it has just registered, with a change for each variable that differs from its spec.
func (r *replica) claimWithheld(o *Object, spec *record) {
	present := o.record(true)
	for _, c := range o.cells {
		r.assign(o, c, spec.Vars.Get(c.name), r.self)
	}
	o.withheld, o.spawning = false, false
	r.adoptVars(o, &present)
	if host := r.session.HostID(); o.traits.Owner != host {
		r.on.owner.fire(r.callbacks, OwnerChange{Object: o, Old: host, New: o.traits.Owner, Pose: o.Latest().Pose, Velocity: o.velocity})
	}
}

// finishLoading gives the game, as ordinary objects, the level objects that it has not registered.
func (r *replica) finishLoading() {
	for _, o := range r.scene.withheld {
		if o.withheld && !o.gone {
			o.withheld, o.spawning = false, false
			r.announceSpawn(o)
		}
	}
	r.scene.loading, r.scene.withheld = false, nil
}

// reportReady queues OnSceneReady if it is due.
func (r *replica) reportReady() {
	if s := &r.scene; s.unready && !s.loading && s.Stage == sceneReady {
		s.unready = false
		ready := s.sceneRecord
		r.duringVisit(func() { s.onReady.call(ready) })
	}
}

// expectLevelObject makes a level object that this peer has registered and the host has not shown it.
// If the level is complete, the host has despawned or hidden it.
func (r *replica) expectLevelObject(rec *record, complete bool) *Object {
	o := r.newObject(rec)
	r.named[rec.Name] = o
	if complete {
		r.discard(o)
	}
	return o
}
