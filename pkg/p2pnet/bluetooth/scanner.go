package bluetooth

import (
	"context"
	"sync"
	"time"
)

// scanTime is the length of one scan. Adapters report a neighbour once a scan, so scans must
// be short for changes to show. One still has to outlast the 1.28 s between Linux's advertisements.
const scanTime = 1500 * time.Millisecond

// A sighting is one advertisement that was heard.
type sighting struct {
	from   mac
	notice notice
}

// A scanner scans for as long as anyone subscribes to what it hears.
type scanner struct {
	radio  radio
	wanted chan struct{}

	mu          sync.Mutex
	subscribers map[chan<- sighting]struct{}
}

func newScanner(r radio) *scanner {
	return &scanner{radio: r, wanted: make(chan struct{}, 1), subscribers: map[chan<- sighting]struct{}{}}
}

// subscribe starts or stops sending sightings to c. They are dropped while c is full.
func (s *scanner) subscribe(c chan<- sighting, on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if on {
		s.subscribers[c] = struct{}{}
		notify(s.wanted)
	} else {
		delete(s.subscribers, c)
	}
}

func (s *scanner) isWanted() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.subscribers) > 0
}

func (s *scanner) run(ctx context.Context) {
	for ctx.Err() == nil {
		if !s.isWanted() {
			select {
			case <-s.wanted:
			case <-ctx.Done():
			}
			continue
		}
		_ = s.radio.scan(ctx) // an adapter that is busy or off now may work for the next scan
		sleep(ctx, scanTime)
		s.radio.stopScanning(ctx)
	}
}

func (s *scanner) hear(from mac, data serviceData) {
	n, err := parseNotice(data)
	if err != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.subscribers {
		select {
		case c <- sighting{from, n}:
		default:
		}
	}
}
