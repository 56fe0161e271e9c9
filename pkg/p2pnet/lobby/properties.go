package lobby

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/hooks"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/system"
)

const (
	maxProperties = 64 // of one player, or of the room
	maxValue      = 1024

	// room stands in for a player in the room's own properties.
	room p2pnet.PeerID = 0
	// propertyRevision is the first revision whose peers know of properties.
	propertyRevision = 2
)

var (
	setEvent      = p2pnet.NewEvent[property]("p2pnet.lobby.set")
	propertyEvent = p2pnet.NewEvent[property]("p2pnet.lobby.property", p2pnet.HostOnly)

	errTooManyProperties = fmt.Errorf("%w: %d properties", p2pnet.ErrLimit, maxProperties)
)

// property is one entry, or with an empty value its removal.
type property struct {
	Player p2pnet.PeerID `cbor:"1,keyasint,omitempty"`
	Key    string        `cbor:"2,keyasint"`
	Value  string        `cbor:"3,keyasint,omitempty"`
}

// check reports why p cannot join its player's other properties.
func (p property) check(others map[string]string) error {
	switch {
	case p.Key == "" || len(p.Key) > p2pnet.MaxName || !utf8.ValidString(p.Key):
		return fmt.Errorf("%w: a property's key is 1 to %d bytes of UTF-8, not %.20q", p2pnet.ErrBadName, p2pnet.MaxName, p.Key)
	case len(p.Value) > maxValue:
		return fmt.Errorf("%w: property %q has %d bytes, and the limit is %d", p2pnet.ErrTooLarge, p.Key, len(p.Value), maxValue)
	case p.Value != "" && others[p.Key] == "" && len(others) >= maxProperties:
		return errTooManyProperties
	}
	return nil
}

func (p property) applyTo(values map[string]string) {
	if p.Value == "" {
		delete(values, p.Key)
	} else {
		values[p.Key] = p.Value
	}
}

// differences returns what turns a player's properties from before into after. Removals come first, to make room.
func differences(player p2pnet.PeerID, before, after map[string]string) (changes []property) {
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if after[key] == "" {
			changes = append(changes, property{player, key, ""})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if after[key] != before[key] {
			changes = append(changes, property{player, key, after[key]})
		}
	}
	return changes
}

type propertyTable map[p2pnet.PeerID]map[string]string

// properties holds the room's and the players' properties. Each player has the last word on its own,
// and repeats to a new host whatever that lacks.
type properties struct {
	s         *p2pnet.Session
	followers *[]p2pnet.PeerID // see Lobby

	table propertyTable     // the host's, or the latest copy of it
	mine  map[string]string // as this player has set them, whether or not the host has heard
	// Until the first snapshot, a restarted player does not know all its properties, so it notes which it has set.
	setEarly map[string]bool

	releasedHost bool

	unreported []property
	onChange   hooks.List[func(p2pnet.PeerID, string, string)]
}

func newProperties(s *p2pnet.Session, followers *[]p2pnet.PeerID) *properties {
	ps := &properties{s: s, followers: followers, table: propertyTable{}, mine: map[string]string{}}
	if !s.IsHost() {
		ps.setEarly = map[string]bool{}
	}
	ps.noteHost()
	return ps
}

// noteHost is called as the game hears of a host. Between two hosts, the session cannot say what the last one knew.
func (ps *properties) noteHost() {
	ps.releasedHost = !ps.s.IsHost() && system.Revision(ps.s, ps.s.HostID()) < propertyRevision
}

// store changes the table, and reports whether p was valid and new.
func (ps *properties) store(p property) bool {
	_, present := ps.s.Peer(p.Player)
	if !present && p.Player != room || ps.table[p.Player][p.Key] == p.Value || p.check(ps.table[p.Player]) != nil {
		return false
	}
	if ps.table[p.Player] == nil {
		ps.table[p.Player] = map[string]string{}
	}
	p.applyTo(ps.table[p.Player])
	ps.unreported = append(ps.unreported, p)
	return true
}

// publish makes a change on the host.
func (ps *properties) publish(changes ...property) error {
	to := slices.DeleteFunc(slices.Clone(*ps.followers), func(id p2pnet.PeerID) bool { return system.Revision(ps.s, id) < propertyRevision })
	for _, p := range changes {
		if ps.table[p.Player][p.Key] == p.Value || p.check(ps.table[p.Player]) != nil {
			continue
		}
		if _, err := system.Commit(ps.s, propertyEvent, p2pnet.To(to...), p); err != nil && !errors.Is(err, p2pnet.ErrUnknownPeer) {
			return err
		}
		system.NeedRevision(ps.s, propertyRevision)
		ps.store(p)
		ps.s.Later(ps.report)
	}
	return nil
}

func (ps *properties) report() {
	for len(ps.unreported) > 0 {
		p := ps.unreported[0]
		ps.unreported = ps.unreported[1:]
		for f := range ps.onChange.Each {
			f(p.Player, p.Key, p.Value)
		}
	}
}

func (ps *properties) onSetEvent(from p2pnet.PeerID, p property) {
	if _, isPlayer := ps.s.Peer(from); isPlayer && ps.s.IsHost() {
		p.Player = from
		ps.warn(ps.publish(p))
	}
}

func (ps *properties) warn(err error) {
	if err != nil && ps.s.Err() == nil {
		ps.s.Logger().Warn("lobby: a property was not sent", "err", err)
	}
}

func (ps *properties) onPropertyEvent(_ p2pnet.PeerID, p property) {
	if !ps.s.IsHost() && ps.store(p) {
		ps.report()
	}
}

// load takes the table in a snapshot.
func (ps *properties) load(table propertyTable, from p2pnet.Source) error {
	switch {
	case from == p2pnet.FromFile && len(table[room]) > 0: // the players were others
		return ps.publish(differences(room, ps.table[room], table[room])...)
	case from == p2pnet.FromFile, ps.releasedHost: // under the first release they stay as they were
		return nil
	}
	for _, player := range append([]p2pnet.Peer{{ID: room}}, ps.s.Peers()...) {
		for _, p := range differences(player.ID, ps.table[player.ID], table[player.ID]) {
			ps.store(p)
		}
	}
	ps.s.Later(ps.report)
	if from != p2pnet.FromHost {
		return nil
	}
	for _, p := range ps.unheard() {
		if _, err := system.Commit(ps.s, setEvent, p2pnet.ToHost, p); err != nil {
			return err
		}
	}
	return nil
}

// unheard returns this player's changes that the table lacks. The first time, it takes up what it had before a restart.
func (ps *properties) unheard() []property {
	self := ps.s.ID()
	if ps.setEarly != nil {
		for _, p := range differences(self, nil, ps.table[self]) {
			if !ps.setEarly[p.Key] && p.check(ps.mine) == nil {
				p.applyTo(ps.mine)
			}
		}
		ps.setEarly = nil
	}
	return differences(self, ps.table[self], ps.mine)
}

// SetProperty sets one of this player's properties, such as its team, or removes it if the value is empty.
// It takes effect, with OnProperty, when the host has it. A player may have 64, with values of up to 1,024 bytes.
// Under a host of the first release the error is [errors.ErrUnsupported].
func (l *Lobby) SetProperty(key, value string) error {
	ps, p := l.properties, property{Key: key, Value: value}
	switch {
	case l.s.IsTool():
		return errors.New("a tool has no properties")
	case ps.releasedHost:
		return fmt.Errorf("%w: the host is of a release whose lobby has no properties", errors.ErrUnsupported)
	}
	if err := p.check(ps.mine); err != nil {
		return err
	}
	if err := setEvent.RaiseToHost(l.s, p); err != nil {
		return err
	}
	p.applyTo(ps.mine)
	if ps.setEarly != nil {
		ps.setEarly[key] = true
	}
	return nil
}

// SetRoomProperty is SetProperty for the room as a whole, such as its level. It is for the host only, and takes effect at once.
func (l *Lobby) SetRoomProperty(key, value string) error {
	if !l.s.IsHost() {
		return fmt.Errorf("%w: cannot set a property of the room", p2pnet.ErrNotHost)
	}
	p := property{room, key, value}
	return cmp.Or(p.check(l.properties.table[room]), l.properties.publish(p))
}

// Property returns one of a player's properties, or "".
func (l *Lobby) Property(player p2pnet.PeerID, key string) string {
	return l.properties.table[player][key]
}

// RoomProperty returns one of the room's properties, or "".
func (l *Lobby) RoomProperty(key string) string { return l.Property(room, key) }

// Properties returns a copy of all of a player's properties, or for player 0 the room's.
func (l *Lobby) Properties(player p2pnet.PeerID) map[string]string {
	return maps.Clone(l.properties.table[player])
}

// OnProperty calls f when a property is set or removed, and on a joiner for each that there is. Player 0 is the room.
// Properties outlast a Reset, and a player's go without a call when it leaves.
func (l *Lobby) OnProperty(f func(player p2pnet.PeerID, key, value string)) (remove func()) {
	return l.properties.onChange.Add(f)
}
