package bridge

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/watchdog"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/transfer"
)

const (
	progressInterval = 250 * time.Millisecond
	// A person is told of each tenth of a transfer, but no more often than this.
	milestoneInterval = 2 * time.Second
)

// Files is what the front end lets a bridge do with files. The zero value sends and accepts none.
type Files struct {
	// Open returns a file's content, and the name to send it under.
	Open    func(path string) (content io.ReadCloser, name string, err error)
	Receive string // the folder for what others send
	MaxSize int64  // of one received file; 0 for the library's default
}

// A fileName is the rest of a line. Quotes around it are dropped, and the backslashes of a Windows path are kept.
type fileName string

func (n *fileName) UnmarshalText(text []byte) error {
	name := strings.TrimSpace(string(text))
	if last := len(name) - 1; last > 0 && name[0] == name[last] && (name[0] == '"' || name[0] == '\'') {
		name = name[1:last]
	}
	*n = fileName(name)
	return nil
}

type sendArgs struct {
	To   Recipient `json:"to" arg:"WHO"`
	File fileName  `json:"file" alias:"path" arg:"FILE..."`
}

type cancelArgs struct {
	Name fileName `json:"name" arg:"[NAME...]"`
}

// files sends and receives files, and reports how they get on.
type files struct {
	Files
	dispatcher *command.Dispatcher
	session    *p2pnet.Session
	manager    *transfer.Manager
	decide     func(*transfer.Offer) // nil accepts every offer

	sending map[*transfer.Transfer]*command.Call
	reports map[*transfer.Transfer]*progressReport
	movedAt time.Time // when something that this peer sends last got on
}

func attachFiles(d *command.Dispatcher, s *p2pnet.Session, config Files) (*files, error) {
	m, err := transfer.New(s, transfer.Config{MaxSize: config.MaxSize})
	if err != nil {
		return nil, err
	}
	f := &files{
		Files: config, dispatcher: d, session: s, manager: m,
		sending: map[*transfer.Transfer]*command.Call{}, reports: map[*transfer.Transfer]*progressReport{},
	}
	m.OnOffer(f.onOffer)
	m.OnProgress(f.onProgress)
	m.OnDone(f.onDone)
	d.Add(
		command.Define("send", "send a file to a peer, or to all", f.send),
		command.Define("cancel", "stop the transfers of that name, or all", f.cancel),
	)
	return f, nil
}

func (f *files) send(call *command.Call, args sendArgs) error {
	if f.Open == nil {
		return errors.New("this program has no files to send")
	}
	start := f.manager.SendToOthers
	if !args.To.Group() {
		to, err := args.To.Peer(f.session)
		if err != nil {
			return err
		}
		start = func(name string, content io.Reader) ([]*transfer.Transfer, error) {
			return f.manager.Send(name, content, to)
		}
	}
	content, name, err := f.Open(string(args.File))
	if err != nil {
		return err
	}
	transfers, err := start(name, content)
	for _, t := range transfers {
		f.sending[t], f.movedAt = call, time.Now()
	}
	return err
}

func (f *files) cancel(_ *command.Call, args cancelArgs) error {
	err := errors.New("no such transfer is under way")
	for _, t := range f.manager.Transfers() {
		if args.Name == "" || t.Name() == string(args.Name) {
			if !t.Incoming() {
				f.sending[t] = nil // the user asked for this, so the send has not failed
			}
			t.Cancel()
			err = nil
		}
	}
	return err
}

func (f *files) onOffer(o *transfer.Offer) {
	switch {
	case f.Receive == "":
		o.Refuse("the receiver was started without --receive")
	case f.decide != nil:
		f.decide(o)
	default:
		o.SaveIn(f.Receive)
	}
}

func (f *files) onProgress(t *transfer.Transfer) {
	now, e := time.Now(), describeTransfer(t)
	if !t.Incoming() {
		f.movedAt = now
	}
	if f.reports[t] == nil {
		f.reports[t] = new(progressReport)
	}
	// Only the last event may say that everything is there, since the check is still to come.
	if r := f.reports[t]; e.Bytes < e.Total && now.Sub(r.at) >= progressInterval {
		e.Milestone = r.note(now, int(10*float64(e.Bytes)/float64(e.Total)))
		f.dispatcher.Emit(e)
	}
}

func (f *files) onDone(t *transfer.Transfer) {
	d, call, err := f.dispatcher, f.sending[t], t.Err()
	delete(f.sending, t)
	delete(f.reports, t)
	if t.Incoming() && errors.Is(err, transfer.ErrRefused) {
		d.Emit(events.Warning(fmt.Sprintf("the file %.80q from peer %d was %v", t.Name(), t.Peer(), err)))
		return
	}
	if !t.Incoming() {
		f.movedAt = time.Now()
	}
	e := describeTransfer(t)
	if err != nil {
		e.Error, e.Answered = err.Error(), call != nil
	}
	d.Emit(e)
	switch {
	case err == nil && t.Incoming():
		d.Emit(events.File{From: t.Peer(), Name: t.Name(), Path: t.Path(), Bytes: t.Size()})
	case err != nil && call != nil:
		d.FailLate(call, fmt.Errorf("cannot send %.80q to peer %d: %w", t.Name(), t.Peer(), err))
	}
}

// sent reports whether all that this peer sends has ended. It gives up once nothing has got on for the timeout.
func (f *files) sent(timeout time.Duration) (done bool, err error) {
	for t := range f.sending {
		if t.Size() < 0 { // it is still being read for its sum
			f.movedAt = time.Now()
		}
	}
	if len(f.sending) > 0 && time.Since(f.movedAt) > timeout {
		return true, fmt.Errorf("not every file has arrived: %w", &watchdog.StallError{After: timeout})
	}
	return len(f.sending) == 0, nil
}

func describeTransfer(t *transfer.Transfer) events.Transfer {
	return events.Transfer{
		Peer: t.Peer(), Name: t.Name(), Bytes: t.Bytes(), Total: max(t.Size(), 0), Skipped: t.Skipped(), Incoming: t.Incoming(), Done: t.Done(),
	}
}

// A progressReport is what was last said of a transfer.
type progressReport struct {
	at, milestoneAt time.Time
	tenths          int
}

func (r *progressReport) note(now time.Time, tenths int) (milestone bool) {
	milestone = r.at.IsZero() || tenths > r.tenths && now.Sub(r.milestoneAt) >= milestoneInterval
	if milestone {
		r.milestoneAt, r.tenths = now, tenths
	}
	r.at = now
	return milestone
}
