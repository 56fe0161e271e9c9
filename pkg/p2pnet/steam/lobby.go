package steam

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const followInterval = 250 * time.Millisecond

// A Lobby is a Steam lobby that the user is in. It is how friends find a session, and carries none of its traffic.
type Lobby struct {
	client  *Client
	id      ID
	leaving context.Context
	stop    context.CancelFunc
	left    chan struct{}

	// The client's lock guards these.
	session *p2pnet.Session
	hosting bool // as the lobby shows it
}

func newLobby(c *Client, id ID) *Lobby {
	l := &Lobby{client: c, id: id, left: make(chan struct{})}
	l.leaving, l.stop = context.WithCancel(c.closing)
	return l
}

// ID is what others pass to [Client.JoinLobby].
func (l *Lobby) ID() ID { return l.id }

// Host is the member who hosts the session now, or 0 if none does.
func (l *Lobby) Host() (host ID) {
	_ = l.client.do(func() { host = l.host() }) // a closed Client is in no lobby
	return host
}

// host does not go by the lobby's owner, since Steam and the session each choose their own heir.
// A host that has crashed stays a member for a while, so the one that began last counts.
func (l *Lobby) host() (host ID) {
	lib, matchmaking := l.client.lib, l.client.matchmaking
	var latest int64
	for i := range lib.memberCount(matchmaking, l.id) {
		member := lib.memberAt(matchmaking, l.id, i)
		since, err := strconv.ParseInt(lib.memberData(matchmaking, l.id, member, keyHost), 10, 64)
		if err == nil && (host == 0 || since > latest) {
			host, latest = member, since
		}
	}
	return host
}

// Follow ties the lobby to the session that it led to. If this peer becomes
// the host, the lobby leads here. When the session ends, the user leaves the lobby.
func (l *Lobby) Follow(s *p2pnet.Session) {
	l.client.locked(func() { l.session = s })
	// Waiting for the next tick would send a friend who comes meanwhile to the old host.
	context.AfterFunc(l.leaving, s.OnHostChange(func(p2pnet.PeerID) { l.update() }))
	l.update()
}

// Invite sends a friend an invitation in Steam.
func (l *Lobby) Invite(friend ID) error {
	var sent bool
	err := l.client.do(func() { sent = l.client.lib.inviteToLobby(l.client.matchmaking, l.id, friend) })
	if err == nil && !sent {
		err = fmt.Errorf("cannot invite %v: Steam is offline, or this account has left the lobby", friend)
	}
	return err
}

// ShowInviteDialog opens Steam's overlay, for the user to choose whom to invite. The overlay needs a game that Steam draws over.
func (l *Lobby) ShowInviteDialog() {
	_ = l.client.do(func() { l.client.lib.inviteDialog(l.client.friends, l.id) })
}

// Leave leaves the lobby, but not the session.
func (l *Lobby) Leave() {
	l.stop()
	<-l.left
}

// stay is the worker that keeps the lobby up to date until the user leaves it.
func (l *Lobby) stay() {
	defer close(l.left)
	defer l.client.locked(func() { l.client.lib.leaveLobby(l.client.matchmaking, l.id) })
	ticker := time.NewTicker(followInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			l.update()
		case <-l.leaving.Done():
			return
		}
	}
}

func (l *Lobby) update() {
	var s *p2pnet.Session
	l.client.locked(func() { s = l.session })
	if s == nil {
		return
	}
	if s.Err() != nil {
		l.stop()
		return
	}
	hosting, now, joinable := s.IsHost(), s.Now(), s.Joinable()
	l.client.locked(func() {
		if l.leaving.Err() == nil {
			l.showHosting(hosting, now)
			l.showJoinable(joinable)
		}
	})
}

func (l *Lobby) showHosting(hosting bool, now time.Duration) {
	if hosting == l.hosting {
		return
	}
	since := ""
	if hosting {
		since = strconv.FormatInt(now.Milliseconds(), 10)
	}
	l.client.lib.setMemberData(l.client.matchmaking, l.id, keyHost, since)
	l.hosting = hosting
}

// showJoinable leaves the lobby itself open, since the session tells a joiner better why it is refused.
// Only the owner can write a lobby's data.
func (l *Lobby) showJoinable(joinable bool) {
	lib, matchmaking, value := l.client.lib, l.client.matchmaking, strconv.FormatBool(joinable)
	if lib.lobbyOwner(matchmaking, l.id) == l.client.id && lib.lobbyData(matchmaking, l.id, keyJoinable) != value {
		lib.setLobbyData(matchmaking, l.id, keyJoinable, value)
	}
}
