package bridge

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// shortKey is how many digits of a key the tables show.
const shortKey = 8

// Bans is where a host's ban list comes from and goes to. The zero value keeps it in memory.
type Bans struct {
	Initial []p2pnet.Ban
	Store   func([]p2pnet.Ban) error // is called after each change
}

type banArgs struct {
	Peer   banRef `json:"peer" alias:"key" arg:"PEER"`
	Reason string `json:"reason" arg:"[REASON...]"`
}

type unbanArgs struct {
	Key string `json:"key" arg:"KEY"`
}

// A banRef is a player who is here, or the whole key of one who need not be.
type banRef struct {
	peer peerRef
	key  p2pnet.Key
}

func (r *banRef) UnmarshalText(text []byte) error {
	if r.key.UnmarshalText(text) == nil {
		return nil
	}
	return r.peer.UnmarshalText(text)
}

// bans edits the host's ban list.
type bans struct {
	session *p2pnet.Session
	emit    func(events.Event)
	store   func([]p2pnet.Ban) error
}

// A BanError says that one of Bans.Initial was refused.
type BanError struct{ error }

func (e BanError) Unwrap() error { return e.error }

func attachBans(d *command.Dispatcher, s *p2pnet.Session, config Bans) {
	b := &bans{session: s, emit: d.Emit, store: config.Store}
	d.Add(
		command.Define("ban", "remove a player, and keep its key out (host only)", func(_ *command.Call, args banArgs) error {
			return b.ban(args, false)
		}),
		command.Define("ban address", "ban a player, and newcomers from its address too (host only)", func(_ *command.Call, args banArgs) error {
			return b.ban(args, true)
		}),
		command.Define("unban", "lift a ban (host only)", b.unban),
		d.Query("bans", "list the bans", b.list),
	)
}

func loadBans(s *p2pnet.Session, bans []p2pnet.Ban) error {
	for _, ban := range bans {
		if err := s.Ban(ban); err != nil {
			return BanError{fmt.Errorf("key %v: %w", ban.Key, err)}
		}
	}
	return nil
}

func (b *bans) ban(args banArgs, withAddress bool) error {
	s := b.session
	if !s.IsHost() {
		return p2pnet.ErrNotHost
	}
	player, err := b.player(args.Peer)
	if err != nil {
		return err
	}
	ban, _ := b.entry(player.Key) // so that a new reason keeps the name and the address
	ban.Key, ban.Reason = player.Key, strings.TrimSpace(args.Reason)
	if player.ID != 0 {
		ban.Name = player.Name
	}
	if withAddress {
		ban.Addr = s.PeerAddr(player.ID).Addr()
		if !ban.Addr.IsValid() {
			return errors.New("that player has no IP address here; /ban bans its key")
		}
	}
	if err := s.Ban(ban); err != nil {
		return err
	}
	ban, _ = b.entry(ban.Key)
	return b.changed(events.DescribeBan(ban))
}

// player returns only a key for somebody who is not here.
func (b *bans) player(r banRef) (p2pnet.Peer, error) {
	peers := b.session.Peers()
	if r.key != (p2pnet.Key{}) {
		if i := slices.IndexFunc(peers, func(p p2pnet.Peer) bool { return p.Key == r.key }); i >= 0 {
			return peers[i], nil
		}
		return p2pnet.Peer{Key: r.key}, nil
	}
	id, err := r.peer.in(b.session)
	if err != nil {
		return p2pnet.Peer{}, err
	}
	player, found := b.session.Peer(id)
	if !found {
		return player, fmt.Errorf("%w: %d", p2pnet.ErrUnknownPeer, id)
	}
	return player, nil
}

func (b *bans) entry(key p2pnet.Key) (p2pnet.Ban, bool) {
	for _, ban := range b.session.Bans() {
		if ban.Key == key {
			return ban, true
		}
	}
	return p2pnet.Ban{}, false
}

func (b *bans) unban(_ *command.Call, args unbanArgs) error {
	if !b.session.IsHost() {
		return p2pnet.ErrNotHost
	}
	prefix := strings.ToLower(args.Key)
	matches := slices.DeleteFunc(b.session.Bans(), func(ban p2pnet.Ban) bool { return !strings.HasPrefix(ban.Key.String(), prefix) })
	switch {
	case len(prefix) < shortKey || len(matches) == 0:
		return fmt.Errorf("no ban has the key %.64q; give at least its first %d digits, which /bans shows", args.Key, shortKey)
	case len(matches) > 1:
		return fmt.Errorf("%d banned keys start with %s; give more digits", len(matches), prefix)
	}
	if err := b.session.Unban(matches[0].Key); err != nil {
		return err
	}
	return b.changed(events.Unbanned(events.DescribeBan(matches[0])))
}

// changed stores the list before it tells of the change, so that whoever has seen the event can rely on the file.
func (b *bans) changed(e events.Event) error {
	defer b.emit(e)
	if b.store == nil {
		return nil
	}
	if err := b.store(b.session.Bans()); err != nil {
		return fmt.Errorf("the change holds only until the host stops: %w", err)
	}
	return nil
}

func (b *bans) list() events.Event {
	e := events.Bans{Bans: []events.Banned{}}
	for _, ban := range b.session.Bans() {
		e.Bans = append(e.Bans, events.DescribeBan(ban))
	}
	return e
}
