package p2pnet

import (
	"errors"
	"fmt"
	"slices"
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

// syncer fetches the host's snapshot, and receives the state that an heir is sent.
type syncer struct {
	env  *env
	mail *mailbox

	state      syncState
	everDone   bool // with this host or an earlier one
	retries    int
	retryAt    time.Time
	got, total int

	// These belong to the connection.
	served        bool // it has had its one snapshot
	incoming      *incomingSnapshot
	inherited     *Snapshot // a mirror or a handover, for if this peer takes over
	inheritedFrom Source
}

type incomingSnapshot struct {
	purpose   Source
	size, got int
	data      []byte
}

func (s *syncer) want() {
	if s.state == syncUnwanted || s.state == syncFailed {
		s.state = syncWanted
	}
}

func (s *syncer) newConnection() {
	s.served, s.incoming, s.inherited, s.inheritedFrom = false, nil, nil, FromHost
}

// newHost makes a peer that has ever asked for a snapshot ask again.
func (s *syncer) newHost() {
	s.state, s.retryAt, s.got, s.total = min(s.state, syncWanted), time.Time{}, 0, 0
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

func (s *syncer) onHeader(h *wire.SnapshotHeader) error {
	purpose := Source(h.For)
	switch {
	case s.incoming != nil || h.Size < 1 || h.Size > mostSnapshot:
		return wire.ErrMalformed
	case purpose == FromHost && !s.served:
		s.served, s.got, s.total = true, 0, h.Size
	case purpose != FromMirror && purpose != FromHandover:
		return errors.New("a snapshot that was not asked for")
	}
	s.incoming = &incomingSnapshot{purpose: purpose, size: h.Size}
	return nil
}

func (s *syncer) onData(chunk []byte) error {
	in, limit := s.incoming, s.env.cfg.Limits.Snapshot
	if in == nil || len(chunk) > in.size-in.got {
		return wire.ErrMalformed
	}
	in.got += len(chunk)
	if in.size <= limit {
		if in.got > cap(in.data) { // doubling copies less than append would, and memory still follows the bytes that have arrived
			in.data = slices.Grow(in.data, min(2*in.got, in.size)-len(in.data))
		}
		in.data = append(in.data, chunk...)
	}
	if in.purpose == FromHost {
		s.got = in.got
	}
	if in.got < in.size {
		return nil
	}
	s.incoming = nil
	if in.size > limit {
		if in.purpose == FromHost {
			s.fail(fmt.Errorf("%w: the snapshot has %d bytes, and this peer's limit is %d", ErrTooLarge, in.size, limit))
		}
		return nil
	}
	snapshot, err := parseSections(in.data)
	switch {
	case err != nil:
		return err
	case in.purpose == FromHost:
		s.mail.notify(&notice{kind: noticeSynced, snapshot: snapshot})
	default:
		s.inherited, s.inheritedFrom = snapshot, in.purpose
	}
	return nil
}
