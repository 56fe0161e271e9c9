package world

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

// restorer replaces the host's world with a saved one, whose peers and clock mean nothing here.
type restorer struct{ *host }

func (rs restorer) restore(s *section) error {
	if s.Root != nil {
		if err := rs.checkRestored(s.Root); err != nil {
			return fmt.Errorf("the world's own variables: %w", err)
		}
	}
	if most := rs.cfg.Limits.Objects; len(s.Objects) > most {
		return fmt.Errorf("%w: the saved world has %d objects, and the session may have %d", p2pnet.ErrLimit, len(s.Objects), most)
	}
	if err := rs.putAwaySaved(s); err != nil {
		return err
	}
	for i := range s.Objects {
		r := &s.Objects[i]
		if err := rs.checkRestored(r); err != nil {
			return fmt.Errorf("object %d: %w", r.ID, err)
		}
		r.Owner, r.Avatar, r.Spawner, r.Ticket, r.Maker, r.Pose.Millis = rs.self, false, 0, 0, 0, rs.now.Milliseconds()
		r.Held = false
		if r.Attached != nil {
			r.Attached.Local.Millis = r.Pose.Millis
		}
		if o := rs.objects[r.ID]; o != nil { // late messages about the present object must not touch the restored one
			r.Term, r.Epoch = o.traits.Term+1, o.traits.Epoch+1
		}
	}
	for i := range s.Zones {
		s.Zones[i].Peers = nil
	}

	for _, o := range rs.sorted() {
		for v := range rs.interest.viewersOf(o) {
			rs.views.hide(o, v, 0)
		}
	}
	for _, z := range slices.Backward(rs.zones.records()) {
		rs.announce(&message{Op: opUnzone, Name: z.Name})
	}
	finishScene := rs.restoreScene(s.Scene)
	rs.restoreRoot(s.Root)
	reconciler{replica: rs.replica}.reconcile(s)
	rs.openAccounts()
	rs.announce(&message{Op: opNextID, ID: rs.nextID})
	for _, z := range rs.zones.records() {
		rs.announce(&message{Op: opZone, Zone: &z})
	}
	for _, o := range rs.sorted() {
		rs.views.review(o)
	}
	rs.restoreAbsentees(s.Absent)
	finishScene()
	return nil
}

// checkRestored makes sure that an object from a file can be sent to clients.
func (rs restorer) checkRestored(r *record) error {
	for _, v := range r.Vars {
		if err := value.Check(v.Data); err != nil {
			return err
		}
	}
	if r.Name != "" {
		if err := checkName("level object", r.Name); err != nil {
			return err
		}
	}
	return rs.checkObjectSize(r.size())
}

// restoreScene enters a saved world's scene. It comes before that world's objects are adopted, and finish after they are sent.
func (rs restorer) restoreScene(saved *sceneRecord) (finish func()) {
	if saved == nil && rs.scene.Number == 0 {
		return func() {}
	}
	saved = cmp.Or(saved, new(sceneRecord))
	rs.needCurrentHeir()
	rs.enterScene(sceneRecord{sceneID: rs.nextSceneID(), Name: saved.Name, Stage: sceneNew, Timeout: saved.Timeout}, rs.discard)
	rs.barrier.reset()
	rs.barrier.publishScene()
	return func() {
		if saved.Stage > sceneBuilt { // it was saved while the host was loading
			rs.startScene(saved.Name, saved.Timeout)
			return
		}
		rs.scene.Stage = sceneBuilt
		rs.barrier.publishScene()
	}
}

// restoreRoot is adoptRoot on the host, which tells its clients.
func (rs restorer) restoreRoot(rec *record) {
	if rec == nil && !slices.ContainsFunc(rs.root.cells, func(c *cell) bool { return !c.Unset() }) {
		return
	}
	rs.needCurrentHeir()
	rs.adoptRoot(rec)
	for v := range rs.interest.viewersOf(rs.root) {
		rs.send(&message{Op: opObject, Object: new(rs.root.record(v.readsPrivate(rs.root)))}, v)
	}
}

// putAwaySaved moves a saved world's Persistent objects to its absentees, since its peer ids mean nothing here.
func (rs restorer) putAwaySaved(s *section) error {
	size := 0
	for _, a := range s.Absent {
		for i := range a.Objects {
			if err := rs.checkRestored(&a.Objects[i]); err != nil {
				return fmt.Errorf("put-away object %d: %w", a.Objects[i].ID, err)
			}
			size += a.Objects[i].storedSize()
		}
	}
	if limit := rs.keeper.limit; size > limit {
		return fmt.Errorf("%w: the saved world has %d bytes put away, and Limits.PutAway is %d", p2pnet.ErrLimit, size, limit)
	}
	var failed error
	moved := map[ObjectID]bool{}
	s.Objects = slices.DeleteFunc(s.Objects, func(r record) bool {
		key, known := s.Keys[r.Owner]
		if !known || !r.Persistent || r.Name != "" {
			return false
		}
		if err := rs.checkRestored(&r); err != nil {
			failed = fmt.Errorf("object %d: %w", r.ID, err)
		}
		s.Absent = append(s.Absent, absentee{Key: key, Objects: []record{r}})
		moved[r.ID] = true
		return true
	})
	for i := range s.Objects {
		if r := &s.Objects[i]; r.Attached != nil && moved[r.Attached.Parent] { // as when that player leaves
			r.Attached = nil
		}
	}
	for _, a := range s.Absent {
		for i := range a.Objects {
			if r, o := &a.Objects[i], rs.objects[a.Objects[i].ID]; o != nil { // as for the other objects of a saved world
				r.Term, r.Epoch = o.traits.Term, o.traits.Epoch
			}
		}
	}
	return failed
}

func (rs restorer) restoreAbsentees(saved []absentee) {
	if len(rs.absent.byKey) > 0 {
		rs.announce(&message{Op: opForget})
	}
	rs.absent.replace(saved)
	rs.keeper.bringAllBack()
}
