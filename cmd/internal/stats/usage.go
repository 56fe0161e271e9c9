package stats

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/dump"
	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/internal/tap"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// By is what traffic is added up by.
type By string

// The values of --by.
const (
	ByEvent  By = "event"
	ByObject By = "object"
)

// usage finds what uses the host's bandwidth. The host counts each event's bytes. One of the world's messages is
// about many things, so the tool follows the world too, and shares those bytes out as a capture's reader does.
type usage struct {
	by      By
	out     *ui.Output
	session *p2pnet.Session

	readAt        time.Time
	latest, total period
	objects       map[world.ObjectID]objectFacts // of the latest period

	mu       sync.Mutex // guards the rest, which Update feeds
	model    tap.Model
	splitter *capturefile.Splitter
	failure  error
}

// startUsage updates the session itself until the world has come.
func startUsage(ctx context.Context, out *ui.Output, v *network.Visit, by By) (*usage, error) {
	u := &usage{by: by, out: out, session: v.Session, model: tap.NewModel(), splitter: capturefile.NewSplitter(), total: newPeriod()}
	w, err := world.New(v.Session, world.Config{})
	if err != nil {
		return nil, err
	}
	snapshot, err := dump.Fetch(ctx, out, v)
	if err != nil {
		return nil, err
	}
	if _, hasWorld := snapshot.Section(world.Section); hasWorld {
		err = u.follow(w)
	} else if by == ByObject {
		err = problem.Hint(errors.New("this game has no world, and so no objects"), "--by event shows its events")
	}
	if err != nil {
		return nil, err
	}
	var all bool
	err = v.Work(ctx, func(ctx context.Context, _ func()) (err error) {
		_, all, err = tap.HostTraffic(ctx, v.Session)
		return err
	})
	if err == nil && !all {
		out.Warnf("the host does not tell what its players' links carry, so this is only what it sends to a tool")
		out.Hintf("it needs --tools full, or Config.Tools = ToolsFull, and a newer release than the first")
	}
	u.readAt = time.Now()
	return u, err
}

func (u *usage) follow(w *world.World) error {
	section, _ := u.session.Snapshot().Section(world.Section)
	if err := errors.Join(section.Err, u.model.Load(section.Data)); err != nil {
		return fmt.Errorf("cannot load the world: %w", err)
	}
	journal := tap.Record(w, new(atomic.Uint64))
	watcher := tap.Watcher{Change: func(c tap.Change) { u.splitter.NoteChange(&c) }, Sample: u.splitter.NoteSample}
	apply := func(piece tap.Piece) {
		if u.failure == nil {
			u.failure = u.model.Apply(piece, watcher)
		}
	}
	u.session.OnUpdate(func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		for _, piece := range journal.Take(false) {
			if piece.Motion {
				journal.PackMotion(piece.Data, func(data []byte) { apply(tap.Piece{Motion: true, Data: data, Time: piece.Time}) })
			} else {
				apply(piece)
			}
		}
	})
	return nil
}

// read ends the latest period.
func (u *usage) read(ctx context.Context) error {
	counts, _, err := tap.HostTraffic(ctx, u.session)
	if err != nil {
		return err
	}
	counted := make([]capturefile.Traffic, len(counts))
	for i, c := range counts {
		counted[i] = capturefile.Counted(c)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.failure != nil {
		return fmt.Errorf("cannot follow the world: %w", u.failure)
	}
	flows, objects := u.splitter.Split(counted, u.session.HostID())
	now := time.Now()
	u.latest = newPeriod()
	u.latest.add(now.Sub(u.readAt), flows, objects)
	u.total.add(now.Sub(u.readAt), flows, objects)
	u.readAt = now
	if u.by == ByObject {
		u.describe(objects)
	}
	return nil
}

type objectFacts struct {
	mostly capturefile.Kind
	owner  p2pnet.PeerID // 0 once it is gone
}

func (u *usage) describe(objects []capturefile.ObjectTraffic) {
	u.objects = make(map[world.ObjectID]objectFacts, len(objects))
	for _, o := range objects {
		u.objects[o.ID] = objectFacts{mostly: o.Mostly}
	}
	for _, place := range u.model.Places() {
		if facts, found := u.objects[world.ObjectID(place.ID)]; found {
			u.objects[world.ObjectID(place.ID)] = objectFacts{facts.mostly, p2pnet.PeerID(place.Owner)}
		}
	}
}
