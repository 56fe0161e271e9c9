package p2pnet

import (
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

const (
	syncRetries    = 5
	syncBackoff    = 250 * time.Millisecond // doubles, up to maxSyncBackoff
	maxSyncBackoff = 2 * time.Second
)

type syncState uint8

const (
	syncUnwanted syncState = iota // the game has not asked yet
	syncWanted                    // the request waits for a host to send it to
	syncAsked                     // it is under way, or its answer waits for Update
	syncFailed
	syncDone
)

// syncer fetches the host's snapshot.
type syncer struct {
	env  *env
	mail *mailbox

	state    syncState
	everDone bool // with this host or an earlier one
	retries  int
	retryAt  time.Time

	receiver *snapshotReceiver // of the connection
}

func newSyncer(e *env, mail *mailbox) syncer {
	return syncer{env: e, mail: mail, receiver: newSnapshotReceiver(e, mail)}
}

func (s *syncer) want() {
	if s.state == syncUnwanted || s.state == syncFailed {
		s.state = syncWanted
	}
}

func (s *syncer) newConnection() { s.receiver = newSnapshotReceiver(s.env, s.mail) }

// newHost makes a peer that has ever asked for a snapshot ask again.
func (s *syncer) newHost() {
	s.state, s.retryAt = min(s.state, syncWanted), time.Time{}
}

// takeRequest reports whether to send "sync" now, and then counts it as sent. A first request needs a settled host, and a retry does not.
func (s *syncer) takeRequest(settled bool) bool {
	first := s.state == syncWanted && settled
	if first {
		s.state, s.retries = syncAsked, 0
	} else if s.retryAt.IsZero() || s.env.now.Before(s.retryAt) {
		return false
	}
	s.retryAt = time.Time{}
	return true
}

// request returns "sync" for a host with these features.
func (s *syncer) request(host wire.Features) []byte {
	if host.Has(wire.Patches) && (s.everDone || s.env.mayHoldState || s.env.cfg.Known != nil) {
		return wire.KindSync.With(wire.HoldsState)
	}
	return wire.KindSync.With()
}

func (s *syncer) onRefused(r *wire.SyncRefusal) error {
	switch {
	case s.state != syncAsked:
	case r.TooLarge:
		s.fail(fmt.Errorf("%w: %s", ErrTooLarge, clip(r.Message)))
	case s.retries >= syncRetries:
		s.fail(fmt.Errorf("%w after %d requests: %s", ErrNotReady, syncRetries+1, clip(r.Message)))
	default:
		s.retryAt = s.env.now.Add(min(syncBackoff<<s.retries, maxSyncBackoff))
		s.retries++
	}
	return nil
}

func (s *syncer) fail(err error) { s.mail.notify(&notice{kind: noticeSynced, err: err}) }

// finish is called from Update, once the providers have loaded the snapshot or the request has failed.
func (s *syncer) finish(loaded bool) {
	s.state = syncFailed
	if loaded {
		s.state, s.everDone = syncDone, true
	}
}
