package server

import (
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/settings"
	"github.com/p2pnet/p2pnet/internal/atomicfile"
	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

const (
	clockSection = "p2pnet.clock"
	// maxClock keeps sums of session times far from overflow.
	maxClock = 100 * 365 * 24 * time.Hour
)

// A saveFile is the file of --save: a snapshot, with the session's clock as one more section.
type saveFile struct {
	path   string           // empty without --save
	others []p2pnet.Section // what the file held besides the world, which a save must not lose
	tidy   sync.Once
	report func(error) // if set, hears of each save to path
}

// read returns nil if there is no file yet.
func (f *saveFile) read() (snapshot *p2pnet.Snapshot, clock time.Duration, err error) {
	if err := checkPlace("--save", f.path); err != nil {
		return nil, 0, err
	}
	snapshot, err = p2pnet.ReadSnapshotFile(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, nil
	}
	if err == nil {
		clock, err = f.check(snapshot)
	}
	if err != nil {
		return nil, 0, Unusable(fmt.Errorf("cannot restore the save: %w", err))
	}
	f.others = slices.DeleteFunc(slices.Clone(snapshot.Sections), func(s p2pnet.Section) bool { return s.Name == world.Section })
	return snapshot, clock, nil
}

// Unusable adds what to do about a save that cannot be restored.
func Unusable(err error) error {
	return problem.Hint(problem.Usage(err), "the file is left as it is; put a backup in its place, or move it away to start afresh")
}

func (f *saveFile) check(snapshot *p2pnet.Snapshot) (clock time.Duration, err error) {
	if _, ok := snapshot.Section(world.Section); !ok {
		return 0, fmt.Errorf("%s holds no world", f.path)
	}
	var millis int64
	if section, ok := snapshot.Section(clockSection); ok {
		if codec.Unmarshal(section.Data, &millis) != nil || millis < 0 || millis > maxClock.Milliseconds() {
			return 0, fmt.Errorf("%s holds a clock that is not a time", f.path)
		}
	}
	return time.Duration(millis) * time.Millisecond, nil
}

// write is bridge.Saves.Write.
func (f *saveFile) write(name string, snapshot *p2pnet.Snapshot, clock time.Duration) (path string, err error) {
	switch {
	case name != "":
		if path, err = settings.ExpandPath(name); err != nil {
			return "", err
		}
		if err := checkReplaceable(path); err != nil {
			return "", err
		}
		return path, f.writeTo(path, snapshot, clock)
	case f.path == "":
		return "", errors.New("FILE is missing, and the host was started without --save")
	}
	f.tidy.Do(func() { atomicfile.RemoveLeftovers(f.path) })
	err = f.writeTo(f.path, snapshot, clock)
	if f.report != nil {
		f.report(err)
	}
	return f.path, err
}

// checkReplaceable keeps a slip at the console from destroying a file that is not a whole snapshot.
func checkReplaceable(path string) error {
	if err := checkPlace("/save", path); err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		if _, err := p2pnet.ReadSnapshotFile(path); err != nil {
			return fmt.Errorf("only a save is overwritten: %w", err)
		}
	}
	return nil
}

func (f *saveFile) writeTo(path string, snapshot *p2pnet.Snapshot, clock time.Duration) error {
	for _, section := range snapshot.Sections {
		if section.Err != nil {
			return fmt.Errorf("cannot save %s: provider %q: %w", path, section.Name, section.Err)
		}
	}
	millis, err := codec.Marshal(clock.Milliseconds())
	if err != nil {
		return err
	}
	id := fnv.New32a()
	id.Write([]byte(clockSection))
	snapshot.Sections = append(snapshot.Sections, p2pnet.Section{ID: id.Sum32(), Name: clockSection, Data: millis})
	for _, section := range f.others {
		if _, replaced := snapshot.Section(section.Name); !replaced {
			snapshot.Sections = append(snapshot.Sections, section)
		}
	}
	return snapshot.WriteFile(path)
}
