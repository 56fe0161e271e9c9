package p2pnet

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	syncRetries    = 5
	syncBackoff    = 250 * time.Millisecond // doubles, up to maxSyncBackoff
	maxSyncBackoff = 2 * time.Second
	snapshotChunk  = 32 << 10
	// At most snapshotsInFlight are sent at once. One that fits a single chunk does not count.
	snapshotsInFlight = 2
)

// syncState is a client's progress towards the host's state.
type syncState struct {
	providers  bool // the game has state to load
	wanted     bool // it has asked at some time, so it asks each new host too
	asked      bool // a request is under way, or its answer waits for Update
	done       bool
	everDone   bool // with this host or an earlier one
	retries    int
	retryAt    time.Time
	got, total int

	requests bool // on the host, a hint that some member may be waiting
}

type incomingSnapshot struct {
	snapshotHeader
	got  int
	data []byte
}

func (c *core) requestSync() {
	if c.hosting || c.phase != phaseRunning || c.sync.asked || c.sync.done {
		return
	}
	c.sync.wanted = true
	if !c.betweenHosts() {
		c.sync.asked, c.sync.retries, c.sync.retryAt = true, 0, time.Time{}
		c.sendControl(c.up, []byte{byte(controlSync)})
	}
}

func (c *core) tickSync() {
	c.releaseBacklog() // snapshotGrace may have passed
	if c.sync.wanted && !c.sync.asked && c.sync.retries == 0 {
		c.requestSync() // it was asked for while there was no host
	}
	if !c.sync.retryAt.IsZero() && !c.now.Before(c.sync.retryAt) && c.up.state == linkOpen {
		c.sync.retryAt = time.Time{}
		c.sendControl(c.up, []byte{byte(controlSync)})
	}
}

func (c *core) onSyncRefused(_ *link, r *syncRefusal) error {
	switch {
	case !c.sync.asked:
	case r.TooLarge:
		c.failSync(fmt.Errorf("%w: %s", ErrTooLarge, clip(r.Message)))
	case c.sync.retries >= syncRetries:
		c.failSync(fmt.Errorf("%w after %d requests: %s", ErrNotReady, syncRetries+1, clip(r.Message)))
	default:
		c.sync.retryAt = c.now.Add(min(syncBackoff<<c.sync.retries, maxSyncBackoff))
		c.sync.retries++
	}
	return nil
}

func (c *core) failSync(err error) { c.notify(&notice{kind: noticeSynced, err: err}) }

// finishSync is called from Update, once the providers have loaded the snapshot or the request has failed.
func (c *core) finishSync(loaded bool) {
	c.sync.asked, c.sync.done, c.sync.retries = false, loaded, syncRetries+1
	c.sync.everDone = c.sync.everDone || loaded
	if c.phase == phaseRunning {
		c.releaseBacklog()
	}
}

func (c *core) onSnapshot(l *link, h *snapshotHeader) error {
	switch {
	case l.incoming != nil || h.Size < 1 || h.Size > mostSnapshot:
		return errMalformed
	case h.For == FromHost && !l.syncServed:
		l.syncServed, c.sync.got, c.sync.total = true, 0, h.Size
	case h.For != FromMirror && h.For != FromHandover:
		return errors.New("a snapshot that was not asked for")
	}
	l.incoming = &incomingSnapshot{snapshotHeader: *h}
	return nil
}

func (c *core) onSnapshotData(l *link, chunk []byte) error {
	in := l.incoming
	if in == nil || len(chunk) > in.Size-in.got {
		return errMalformed
	}
	tooLarge := in.Size > c.limits.Snapshot
	if in.got += len(chunk); !tooLarge {
		if in.got > cap(in.data) { // doubling copies less than append would, and still follows the bytes that arrived
			in.data = slices.Grow(in.data, min(2*in.got, in.Size)-len(in.data))
		}
		in.data = append(in.data, chunk...)
	}
	if in.For == FromHost {
		c.sync.got = in.got
	}
	if in.got < in.Size {
		return nil
	}
	l.incoming = nil
	if tooLarge {
		if in.For == FromHost {
			c.failSync(fmt.Errorf("%w: the snapshot has %d bytes, and this peer's limit is %d", ErrTooLarge, in.Size, c.limits.Snapshot))
		}
		return nil
	}
	snapshot, err := parseSections(in.data)
	switch {
	case err != nil:
		return err
	case in.For == FromHost:
		c.notify(&notice{kind: noticeSynced, snapshot: snapshot})
	default:
		c.change.inherited, c.change.inheritedFrom = snapshot, in.For
	}
	return nil
}

func (l *link) snapshotLeft(m *member) int {
	return int(m.snapshotEnd - min(m.snapshotEnd, l.conn.Acked()))
}

func (m *member) awaitsSnapshot() bool { return m.wantsSync && m.link != nil }

func (c *core) snapshotSlotFree() bool {
	return c.count(func(m *member) bool { return m.link != nil && m.link.snapshotLeft(m) > 0 }) < snapshotsInFlight
}

func (c *core) snapshotsWaiting() bool {
	return slices.ContainsFunc(c.members, (*member).awaitsSnapshot) && !c.snapshotSlotFree()
}

// wantSync notes a request, from Update. A connection gets one snapshot.
func (c *core) wantSync(m *member, l *link) {
	if m.link == l && !m.synced {
		m.wantsSync, c.sync.requests = true, true
	}
}

// nextToSync returns a member whose snapshot can be served now.
func (c *core) nextToSync() *member {
	if !c.sync.requests || c.phase != phaseRunning {
		return nil
	}
	i := slices.IndexFunc(c.members, (*member).awaitsSnapshot)
	if c.sync.requests = i >= 0; i < 0 || !c.snapshotSlotFree() {
		return nil
	}
	return c.members[i]
}

func (c *core) refuseSync(m *member, refusal syncRefusal) {
	if m.wantsSync, m.synced = false, false; m.link != nil {
		if err := c.sendReply(m.link, control(controlSyncRefused, refusal), nil); err != nil {
			c.violated(m.link, err)
		}
	}
}

// beginSync fixes the snapshot's point in the order: what is raised from here on follows it.
func (c *core) beginSync(m *member) *link {
	c.sendStaged()
	m.wantsSync, m.synced, m.holding = false, true, true
	return m.link
}

// completeSync sends what the providers saved, unless the member has reconnected meanwhile.
func (c *core) completeSync(m *member, l *link, data []byte) {
	switch {
	case m.link != l || l == nil || l.state != linkOpen:
		return
	case len(data) > c.limits.Snapshot:
		c.refuseSync(m, syncRefusal{true, fmt.Sprintf("the snapshot has %d bytes, and the host's limit is %d", len(data), c.limits.Snapshot)})
	default:
		c.sendSnapshot(m, FromHost, data)
	}
	c.release(m)
}

func (c *core) sendSnapshot(m *member, purpose Source, data []byte) {
	l := m.link
	c.sendControl(l, control(controlSnapshot, snapshotHeader{purpose, len(data)}))
	for chunk := range slices.Chunk(data, snapshotChunk) {
		c.charge(l, nil, c.sendReliable(l, []byte{byte(controlSnapshotData)}, chunk))
	}
	if len(data) > snapshotChunk {
		m.snapshotEnd = l.conn.Written()
	}
}
