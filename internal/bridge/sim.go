package bridge

import (
	"errors"
	"strings"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

type simArgs struct {
	Spec linkSpec `json:"spec" alias:"sim" arg:"SPEC..."`
}

type linkSpec struct{ schedule netsim.Schedule }

// UnmarshalText also takes the quotes that a shell needs around a SPEC.
func (l *linkSpec) UnmarshalText(text []byte) (err error) {
	l.schedule, err = netsim.ParseSchedule(strings.Trim(string(text), " \t\"'"))
	return err
}

func attachSim(d *command.Dispatcher, s *p2pnet.Session, impair func(netsim.Schedule)) {
	d.Add(command.Define("sim", "change this peer's simulated link; off for none", func(_ *command.Call, args simArgs) error {
		if impair == nil {
			return errors.New("this program cannot simulate a link")
		}
		s.Flush() // what earlier commands sent belongs to the old link
		impair(args.Spec.schedule)
		d.Emit(events.Sim{Sim: args.Spec.schedule.String()})
		return nil
	}))
}
