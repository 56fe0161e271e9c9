package inspect

import (
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/dump"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// showMoment prints the snapshot at a time, or with nil at the end.
func showMoment(out *ui.Output, f *capturefile.File, at *time.Duration, saveTo string) error {
	if at == nil || *at == End {
		at = &f.Duration
	}
	if *at > f.Duration+100*time.Millisecond { // the length is shown rounded
		return problem.Hint(problem.Usagef("--at %v is past the end of the capture, which lasts %s", *at, clock(f.Duration)), "--at end shows its last moment")
	}
	m, err := f.At(*at)
	if err != nil {
		return err
	}
	if err := dump.Save(out, m.Snapshot, saveTo); err != nil {
		return err
	}
	description, err := dump.Describe(m.Snapshot)
	if err != nil {
		return fmt.Errorf("%w: %w", capturefile.ErrDamaged, err)
	}
	var known roster
	for _, p := range m.Peers {
		known.note(capturefile.Notice{Kind: capturefile.Joined, Peer: p})
	}
	description.Show(out, known.cell)
	for _, section := range m.Snapshot.Sections {
		if section.Name != world.Section && !out.JSON && clock(m.StateTime) != clock(m.Time) {
			out.Logf("The world is as of %s, and the other providers as of %s.", clock(m.Time), clock(m.StateTime))
			break
		}
	}
	return nil
}
