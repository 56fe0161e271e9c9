package soak

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// A stamp names one act: the process that did it, and its place among that process's acts.
// Every value, event and pose in the game is a stamp, so whoever sees one can tell where it came from.
type stamp struct {
	_       struct{} `cbor:",toarray"`
	Process int
	Serial  int
}

func (s stamp) String() string { return fmt.Sprintf("p%d#%d", s.Process, s.Serial) }

// pose and stampAt carry a stamp in a position. Any pose with a Z other than 0 is no stamp.
func (s stamp) pose() geom.Pose {
	return geom.Pose{Pos: geom.Vec3{X: float64(s.Process), Y: float64(s.Serial)}, Rot: geom.Identity()}
}

func stampAt(pose geom.Pose) stamp {
	if pose.Pos.Z != 0 {
		return stamp{}
	}
	return stamp{Process: int(pose.Pos.X), Serial: int(pose.Pos.Y)}
}

type kind string

const (
	// These are messages, which reach each recipient once.
	sessionEvent kind = "session event"
	objectEvent  kind = "object event"
	call         kind = "call"
	answer       kind = "answer"

	// These change the world.
	spawn    kind = "spawn"
	despawn  kind = "despawn"
	lastPose kind = "last pose"
	appended kind = "list append"
	removed  kind = "list removal"

	// These each overwrite one value of an object.
	setLabel kind = "variable write"
	setGold  kind = "host-only write"
	setShelf kind = "map write"
	setTorch kind = "list item write"
	move     kind = "move"
	teleport kind = "teleport"
)

func (k kind) isMessage() bool {
	return k == sessionEvent || k == objectEvent || k == call || k == answer
}

func (k kind) isPose() bool { return k == move || k == teleport }

// An act is something that a player did, and that the library accepted without an error.
type act struct {
	stamp
	kind     kind
	by       *player
	at       time.Duration
	object   world.ObjectID // what it was done to, if anything
	birth    stamp          // the act that spawned that object
	onCrate  bool           // a host may refuse it, or hide it from some players
	lasting  bool           // a spawn of a chest or a rocket, which nothing but an act of the journal removes
	audience []*player      // who must get a message
	request  *act           // the call that an answer is for
	seen     map[*player]sighting
}

func (a *act) String() string {
	var seen []string
	for p, s := range a.seen {
		if p != a.by {
			seen = append(seen, fmt.Sprintf("p%d at %v", p.process, s.at))
		}
	}
	slices.Sort(seen)
	return fmt.Sprintf("%s %v (at %v, object %d, seen by %v)", a.kind, a.stamp, a.at, a.object, seen)
}

// A sighting is the first time that a player saw an act.
type sighting struct {
	at     time.Duration
	place  int  // counts all sightings, so it orders those of one frame too
	live   bool // it came by itself, and not as part of a snapshot, which has no order
	early  bool // it came by itself from a new host, ahead of the snapshot
	asHost bool
}

// A takeover is a player becoming the host.
type takeover struct {
	from, to   *player
	at         time.Duration
	handedOver bool // the new host got the old one's state
}

// conduct is what happened to one player in a round.
type conduct struct {
	disturbed  bool          // the round cut it off or stalled it
	dropped    bool          // it crashed, a host gave up on it, or its Close failed
	tooSlow    bool          // a host removed it for holding others up
	hostChange time.Duration // when it last learned of a new host
	synced     time.Duration // when it last loaded a snapshot or took over
	syncedBy   []p2pnet.Key  // the hosts whose snapshots it loaded
	merged     time.Duration // when it was last told that its side had yielded
	yielded    bool          // it was the host of that side
	restarts   int           // how many restarts it was told of
}

// record is the journal's page for one round.
type record struct {
	acts      []*act // in the order in which they were done
	byStamp   map[stamp]*act
	takeovers []takeover
	conduct   map[*player]*conduct
	// suspicions are faults unless the round lost a host without a handover, which is known only at its end.
	suspicions []finding
}

func (r *record) of(p *player) *conduct {
	if r.conduct[p] == nil {
		r.conduct[p] = new(conduct)
	}
	return r.conduct[p]
}

// A finding is a broken rule. Only the first of each rule is shown.
type finding struct{ rule, detail string }

// journal records a game. It needs its lock because a player who is leaving runs its callbacks on a goroutine of its own.
type journal struct {
	began time.Time

	mu        sync.Mutex
	round     *record
	sightings int
	history   []string
	findings  []finding
}

func (j *journal) now() time.Duration { return time.Since(j.began).Truncate(ms) }

// turnPage starts a new round, and returns the record of the last.
func (j *journal) turnPage() *record {
	j.mu.Lock()
	defer j.mu.Unlock()
	last := j.round
	j.round = &record{byStamp: map[stamp]*act{}, conduct: map[*player]*conduct{}}
	return last
}

func (j *journal) edit(change func(*record)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change(j.round)
}

// tell adds a line to the history that a failure prints.
func (j *journal) tell(format string, args ...any) {
	line := fmt.Sprintf("%9.3f  %s", j.now().Seconds(), fmt.Sprintf(format, args...))
	j.mu.Lock()
	defer j.mu.Unlock()
	j.history = append(j.history, line)
}

// Write puts the library's log into the history.
func (j *journal) Write(line []byte) (int, error) {
	_, text, _ := strings.Cut(strings.TrimSpace(string(line)), " ") // The history has its own times.
	j.tell("    %s", text)
	return len(line), nil
}

func (j *journal) fail(rule, format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.failLocked(rule, format, args...)
}

func (j *journal) failLocked(rule, format string, args ...any) {
	if !slices.ContainsFunc(j.findings, func(old finding) bool { return old.rule == rule }) {
		j.findings = append(j.findings, finding{rule, fmt.Sprintf(format, args...)})
		j.history = append(j.history, fmt.Sprintf("%9.3f  BROKEN: %s", j.now().Seconds(), rule))
	}
}

func (j *journal) suspect(rule, format string, args ...any) {
	f := finding{rule, fmt.Sprintf("at %v ", j.now()) + fmt.Sprintf(format, args...)}
	j.edit(func(r *record) { r.suspicions = append(r.suspicions, f) })
}

func (j *journal) did(a *act) {
	a.at = j.now()
	a.seen = map[*player]sighting{a.by: {at: a.at, asHost: a.by.IsHost()}}
	j.edit(func(r *record) {
		r.acts = append(r.acts, a)
		r.byStamp[a.stamp] = a
	})
}

// find returns the act of this round that has the stamp, or nil.
func (j *journal) find(s stamp) (a *act) {
	j.edit(func(r *record) { a = r.byStamp[s] })
	return a
}

// saw records that p's game was shown a stamp.
func (j *journal) saw(p *player, s stamp, live bool) {
	asHost := p.IsHost()
	j.mu.Lock()
	defer j.mu.Unlock()
	a := j.round.byStamp[s]
	if a == nil || a.by == p {
		return
	}
	if _, again := a.seen[p]; !again {
		j.sightings++
		a.seen[p] = sighting{at: j.now(), place: j.sightings, live: live && a.kind != move, asHost: asHost}
	} else if a.kind.isMessage() {
		j.failLocked("a message arrives once", "%v got %v again at %v", p, a, j.now())
	}
}

// sawEarly follows saw for a stamp that came ahead of a new host's snapshot, unless p had seen it before.
func (j *journal) sawEarly(p *player, s stamp) {
	j.edit(func(r *record) {
		if a := r.byStamp[s]; a != nil && a.by != p && a.seen[p].place == j.sightings {
			seen := a.seen[p]
			seen.early = true
			a.seen[p] = seen
		}
	})
}
