package bridge

import (
	"errors"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/tap"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lobby"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// Saves is how the front end lets a host keep its state. The zero value keeps none.
type Saves struct {
	// Resume is the last save, to start from in place of Config.Restore.
	Resume *p2pnet.Snapshot
	// Write stores a snapshot, taken at that session time, in the named file, or with no name in the host's own.
	// It runs on another goroutine, one call at a time.
	Write func(name string, snapshot *p2pnet.Snapshot, clock time.Duration) (path string, err error)
	// Every is the time between saves to the host's own file. Unless it is 0, the host also saves when it leaves.
	Every time.Duration
}

type saveArgs struct {
	File fileName `json:"file" alias:"path" arg:"[FILE...]"`
}

// saves takes snapshots, and has them written while the session goes on.
type saves struct {
	Saves
	session *p2pnet.Session
	emit    func(events.Event)
	latest  *saveJob // the only one that may be unfinished
	failing bool     // the last save at the interval has failed
}

type saveJob struct {
	done chan struct{}
	path string
	err  error
}

func (j *saveJob) running() bool {
	if j == nil {
		return false
	}
	select {
	case <-j.done:
		return false
	default:
		return true
	}
}

// restoreWorld loads the snapshot's world, if there is one. The players of a resumed save are gone, so what
// would have left with them goes too.
func restoreWorld(w *world.World, snapshot *p2pnet.Snapshot, resumed bool) error {
	if snapshot == nil {
		return nil
	}
	if err := restoreSection(w.Session(), snapshot, world.Section); err != nil || !resumed {
		return err
	}
	section, _ := snapshot.Section(world.Section)
	for _, id := range tap.Transients(section.Data) {
		if o := w.Object(world.ObjectID(id)); o != nil {
			if err := o.Despawn(nil); err != nil {
				return err
			}
		}
	}
	return nil
}

// restoreRoom loads the room's properties from the last save, if there is one.
func restoreRoom(s *p2pnet.Session, resume *p2pnet.Snapshot) error {
	if resume == nil {
		return nil
	}
	return restoreSection(s, resume, lobby.Section)
}

func restoreSection(s *p2pnet.Session, snapshot *p2pnet.Snapshot, name string) error {
	section, found := snapshot.Section(name)
	if !found {
		return nil
	}
	return s.Restore(&p2pnet.Snapshot{Sections: []p2pnet.Section{section}})
}

func attachSaves(d *command.Dispatcher, s *p2pnet.Session, config Saves) *saves {
	v := &saves{Saves: config, session: s, emit: d.Emit}
	d.Add(command.Define("save", "save the world, by default to the file of --save (host only)", v.save))
	if config.Every > 0 {
		v.repeat()
	}
	return v
}

func (v *saves) start(name string) *saveJob {
	job, snapshot, clock := &saveJob{done: make(chan struct{})}, v.session.Snapshot(), v.session.Now()
	go func() {
		defer close(job.done)
		job.path, job.err = v.Write(name, snapshot, clock)
	}()
	v.latest = job
	return job
}

// repeat skips a turn while the disk is busy, and reports only the first of a run of failures.
func (v *saves) repeat() {
	var job *saveJob
	v.session.OnUpdate(func() {
		if job == nil || job.running() {
			return
		}
		if job.err != nil && !v.failing {
			v.emit(events.SaveError{Message: job.err.Error()})
		}
		v.failing, job = job.err != nil, nil
	})
	Every(v.session, v.Every, func() {
		if job == nil && !v.latest.running() && v.hosting() {
			job = v.start("")
		}
	})
}

func (v *saves) hosting() bool { return v.session.IsHost() && v.session.Err() == nil }

func (v *saves) save(call *command.Call, args saveArgs) error {
	if v.Write == nil {
		return errors.New("this program keeps no saves")
	}
	var job *saveJob
	call.Await("save", 0, func() (bool, error) {
		switch {
		case job == nil && !v.session.IsHost():
			return true, p2pnet.ErrNotHost
		case job == nil && !v.latest.running():
			job = v.start(string(args.File))
			return false, nil
		case job == nil || job.running():
			return false, nil
		case job.err == nil:
			v.emit(events.Saved{Path: job.path})
		}
		return true, job.err
	})
	return nil
}

// close waits for the disk, and saves once more. Call it before the session closes.
func (v *saves) close() error {
	if v.latest != nil {
		<-v.latest.done
	}
	if v.Every == 0 || !v.hosting() {
		return nil
	}
	last := v.start("")
	<-last.done
	return last.err
}
