package bridge

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/transfer"
)

const offerTimeout = time.Minute

// attachOffers lets the program decide which files are accepted.
func attachOffers(d *command.Dispatcher, f *files, q *questions) {
	d.Add(command.Define("approve files", "ask me before a file is accepted", func(_ *command.Call, args approveArgs) error {
		switch {
		case args.off():
			f.decide = nil
		case f.Receive == "":
			return errors.New("files need a folder; start with --receive DIR")
		default:
			f.decide = func(o *transfer.Offer) { askAbout(o, f.Receive, q, cmp.Or(args.Timeout, offerTimeout)) }
		}
		return nil
	}))
}

func askAbout(o *transfer.Offer, folder string, q *questions, timeout time.Duration) {
	number, err := q.ask(asker{"offer", o.Peer()}, timeout, func(_ *command.Call, _ p2pnet.Payload, refusal error) error {
		if refusal != nil {
			o.Refuse(refusal.Error())
		} else {
			o.SaveIn(folder)
		}
		return nil
	})
	if err != nil {
		o.Refuse(err.Error())
		return
	}
	q.emit(events.Offer{Call: number, From: o.Peer(), Name: o.Name(), Bytes: o.Size(), SHA256: fmt.Sprintf("%x", o.Sum())})
}
