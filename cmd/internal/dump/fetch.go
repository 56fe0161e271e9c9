package dump

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// Fetch asks for the snapshot and updates s until it has come, showing progress if that takes a while.
func Fetch(ctx context.Context, out *ui.Output, s *network.Visit) (snapshot *p2pnet.Snapshot, err error) {
	waiting, answered := context.WithCancel(ctx)
	defer answered()
	var refusal error
	defer s.OnSync(func(got *p2pnet.Snapshot, err error) {
		snapshot, refusal = got, err
		answered()
	})()
	progress := &downloadProgress{out: out, due: time.Now().Add(progressDelay)}
	defer progress.clear()
	defer s.OnUpdate(func() { progress.show(s.SyncProgress()) })()

	s.Sync()
	err = s.Work(waiting, func(ctx context.Context, _ func()) error { return cmp.Or(s.Run(ctx), ctx.Err()) })
	switch {
	case snapshot != nil:
		return snapshot, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	return nil, fmt.Errorf("no snapshot came: %w", cmp.Or(s.Err(), refusal, err))
}

const progressDelay = 300 * time.Millisecond

// downloadProgress is a bar on a terminal, and a line a second in a log.
type downloadProgress struct {
	out *ui.Output
	due time.Time
	bar *progressbar.ProgressBar
}

func (p *downloadProgress) show(got, total int) {
	if time.Now().Before(p.due) || total == 0 || got == total {
		return
	}
	screen := p.out.Progress()
	if _, terminal := screen.(*os.File); !terminal {
		p.due = time.Now().Add(time.Second)
		p.out.Logf("Receiving the snapshot: %d%% (%s of %s)", int64(got)*100/int64(total), ui.Size(got), ui.Size(total))
		return
	}
	if p.bar == nil {
		p.bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(screen), progressbar.OptionSetWidth(24),
			progressbar.OptionSetDescription(string(ui.Sprintf("Receiving %s", ui.Size(total)))))
	}
	p.due = time.Now().Add(100 * time.Millisecond)
	_ = p.bar.Set(got) // a screen that cannot be written is no reason to stop
}

func (p *downloadProgress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear() // as above
	}
}
