package world

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// Config holds a World's settings. The zero value works.
//
// Rate, Lag, Extrapolation and DrawnDespawn are each peer's own. The others count on the host, so give them to
// every peer that may become host.
type Config struct {
	// Rate is how many samples a second a moving object sends, from 1 to 250. 0 means 20.
	Rate float64
	// Lag is how many samples a copy is drawn behind their arrival. Jitter adds to it. 0 means 2.
	Lag float64
	// Extrapolation is how long a copy keeps moving when its samples run out.
	// 0 means 250 ms, and a negative value never extrapolates.
	Extrapolation time.Duration

	// DrawnDespawn keeps a despawned copy in Objects, and OnDespawn waiting, until it has been drawn to its last pose.
	// Meanwhile it can be read but not changed, and Exists reports false.
	DrawnDespawn bool

	// Radius hides from each client the objects that are further than this from its avatar. 0 hides nothing.
	Radius float64
	// Margin is how far beyond Radius an object must go before it is hidden again. 0 means a tenth of Radius.
	Margin float64

	// Budget is how many bytes of motion a second the host sends to one client, packet headers included,
	// and SessionBudget to all of them together. 0 means as many as the links and the host's uplink can take.
	Budget, SessionBudget int
	// Nearness is the distance from a client's avatar at which an object gets half its share, when bandwidth is short.
	// 0 means 10, which suits a game that counts in metres.
	Nearness float64

	// Rules judge each move that a client makes. The first error refuses it and snaps the owner back.
	Rules []Rule
	// ApproveSpawn may refuse a client's spawn. The error's text reaches the client.
	// It is also asked about a client's MakeAvatar, with the object as it would then be.
	ApproveSpawn func(from p2pnet.PeerID, spec Spec) error
	// ApproveOwner may refuse a client's Take, for which to equals from, or its Give.
	// Without it, any player may take any object that it sees, except avatars and Locked objects.
	ApproveOwner func(o *Object, from, to p2pnet.PeerID) error
	// ApproveDespawn may refuse an owner's Despawn. Without it, a client may despawn whatever it owns,
	// its avatar included, except level objects.
	ApproveDespawn func(o *Object, from p2pnet.PeerID) error

	// Mirror is how often the host copies everything, hidden state included, to its heir, so that
	// hidden state survives a crash. 0 never does.
	Mirror time.Duration

	Limits Limits
}

// Limits bound what the world holds. A zero field means its default.
type Limits struct {
	Objects   int // in the session: 65,536 by default, and at most 1,048,576
	Spawned   int // living objects that one client spawned: 1,024
	SpawnRate int // spawns a second from one client, which may come at once: unlimited
	Held      int // bytes of memory that one client's writes take, whoever owns the objects now: 4 MiB
	PutAway   int // bytes of absent players' Persistent objects: a quarter of the session's Limits.Snapshot
}

const maxObjects = 1 << 20

func (c Config) withDefaults() (Config, error) {
	c.Rate = cmp.Or(c.Rate, defaultRate)
	c.Lag = cmp.Or(c.Lag, defaultLag)
	c.Nearness = cmp.Or(c.Nearness, defaultNearness)
	c.Margin = cmp.Or(c.Margin, c.Radius/10)
	c.Limits.Objects = cmp.Or(c.Limits.Objects, 1<<16)
	c.Limits.Spawned = cmp.Or(c.Limits.Spawned, 1024)
	c.Limits.Held = cmp.Or(c.Limits.Held, 4<<20)
	for _, setting := range []struct {
		name               string
		value, least, most float64
	}{
		{"Rate", c.Rate, 1, 250},
		{"Lag", c.Lag, 0, 100},
		{"Radius", c.Radius, 0, maxCoordinate},
		{"Margin", c.Margin, 0, maxCoordinate},
		{"Nearness", c.Nearness, 0, maxCoordinate},
		{"Budget", float64(c.Budget), 0, math.Inf(1)},
		{"SessionBudget", float64(c.SessionBudget), 0, math.Inf(1)},
		{"Mirror", float64(c.Mirror), 0, math.Inf(1)},
		{"Limits.Objects", float64(c.Limits.Objects), 0, maxObjects},
		{"Limits.Spawned", float64(c.Limits.Spawned), 0, math.Inf(1)},
		{"Limits.SpawnRate", float64(c.Limits.SpawnRate), 0, math.Inf(1)},
		{"Limits.Held", float64(c.Limits.Held), 0, math.Inf(1)},
		{"Limits.PutAway", float64(c.Limits.PutAway), 0, math.Inf(1)},
	} {
		if math.IsNaN(setting.value) || setting.value < setting.least || setting.value > setting.most {
			return c, fmt.Errorf("%w: the world's %s is %v, and must be from %.0f to %.0f",
				p2pnet.ErrBadConfig, setting.name, setting.value, setting.least, setting.most)
		}
	}
	return c, nil
}
