package capture

import (
	"bytes"
	"errors"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// smallDisk takes room bytes. Then it waits for release, and fails.
type smallDisk struct {
	data    []byte
	room    int
	release chan struct{}
}

func (d *smallDisk) Write(p []byte) (int, error) {
	n := min(len(p), d.room-len(d.data))
	d.data = append(d.data, p[:n]...)
	if n < len(p) {
		<-d.release
		return n, syscall.ENOSPC
	}
	return n, nil
}

func (d *smallDisk) Close() error { return nil }

func TestAFailingDiskNeverHoldsTheGameUp(t *testing.T) {
	for _, want := range []error{syscall.ENOSPC, errSlowDisk} {
		sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
			disk := &smallDisk{room: 50_000, release: make(chan struct{})}
			if errors.Is(want, errSlowDisk) {
				defer close(disk.release)
			} else {
				close(disk.release)
			}
			host := r.Host(p2pnet.Config{})
			var reported []error
			recorder, err := Start(host.Session, nil, Config{Memory: leastMemory, OnError: func(err error) { reported = append(reported, err) }})
			r.Check(err)
			recorder.reel.disk = startDisk(disk, &recorder.header, leastMemory)
			recorder.reel.disk.write(recorder.reel.takes[0].chunks[0])

			start := time.Now()
			for i := range 1200 {
				r.Check(p2pnet.NewEvent[[]byte]("noise").RaiseToAll(host.Session, sessiontest.Noise(byte(i), 200)))
				r.Step()
			}
			if took := time.Since(start); took != 1200*r.Frame || host.Err() != nil || len(reported) != 1 || !errors.Is(reported[0], want) {
				t.Fatalf("the game took %v, ended with %v, and was told %v", took, host.Err(), reported)
			}
			if err := recorder.Close(); !errors.Is(err, want) || time.Since(start) > 1200*r.Frame+patience {
				t.Errorf("Close gives %v after %v", err, time.Since(start))
			}
			r.Check(recorder.Save(filepath.Join(t.TempDir(), "recent")))
			if file, err := capturefile.Read(bytes.NewReader(disk.data), int64(len(disk.data))); err != nil || file.Complete || file.Duration < 3*time.Second {
				t.Errorf("what fitted is %+v, %v", file, err)
			}
		})
	}
}
