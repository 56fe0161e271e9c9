package scenario

import (
	"sync"
	"time"
)

// A verdict is how a peer has fared so far. It is safe for concurrent use.
type verdict struct {
	mu       sync.Mutex
	at       step
	doing    string // completes "the timeout passed"; empty while nothing is waited for
	message  string // of its first failure
	stopped  bool
	lastNews time.Time
}

func (v *verdict) note(at step, doing string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.message == "" && (doing != "" || v.doing != "") {
		v.at, v.doing, v.lastNews = at, doing, time.Now()
	}
}

func (v *verdict) current() (at step, doing string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.at, v.doing
}

func (v *verdict) fail(at step, message string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.message == "" {
		v.at, v.message, v.lastNews = at, message, time.Now()
	}
}

func (v *verdict) stop() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.message == "" {
		v.stopped, v.lastNews = true, time.Now()
	}
}
