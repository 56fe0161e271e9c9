package capture

import (
	"errors"
	"io"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

const maxSections = 4096

// cast is what a replay must know of the whole capture before anybody joins.
type cast struct {
	host     p2pnet.Peer // the last
	lastID   p2pnet.PeerID
	hasWorld bool
	sections []string      // of the other providers
	syncedAt time.Duration // a client has no state to serve before this
}

func readCast(file *capturefile.File) (cast, error) {
	c, sections, synced := cast{lastID: file.Self}, map[string]bool{}, false
	for cursor := file.SeekStart(); ; {
		e, err := cursor.Next()
		switch {
		case errors.Is(err, io.EOF):
			c.hasWorld = sections[world.Section]
			delete(sections, world.Section)
			c.sections = slices.Sorted(maps.Keys(sections))
			return c, nil
		case err != nil:
			return c, err
		case e.Kind == capturefile.StateEntry:
			c.meet(e.State)
			for _, section := range e.State.Sections {
				sections[section.Name] = true
			}
			if e.State.Synced && !synced {
				c.syncedAt, synced = e.Time, true
			}
		case e.Notice.Kind == capturefile.HostChanged:
			c.host = e.Notice.Peer
		}
		c.lastID = max(c.lastID, c.host.ID, e.Notice.Peer.ID, p2pnet.PeerID(e.Message.From))
		if len(sections) > maxSections || c.lastID > math.MaxInt32 {
			return c, cursor.Malformed(errors.New("it has too many providers or peers"))
		}
	}
}

func (c *cast) meet(state *capturefile.State) {
	c.host = p2pnet.Peer{ID: state.Host}
	for _, p := range state.Peers {
		c.lastID = max(c.lastID, p.ID)
		if p.ID == state.Host {
			c.host = p2pnet.Peer(p)
		}
	}
}
