package steam

import "slices"

// A Friend is someone on the user's list of friends.
type Friend struct {
	ID     ID
	Name   string
	Online bool
}

// An Invitation is a lobby that the user has chosen to join in Steam, by accepting an invitation or with "Join Game".
type Invitation struct {
	Lobby ID
	From  ID // the friend, or 0 if that is not known
}

// Name is the user's name on Steam. It is empty once the Client is closed.
func (c *Client) Name() (name string) {
	_ = c.do(func() { name = c.lib.ownName(c.friends) })
	return name
}

// Friends lists the user's friends. The list is empty once the Client is closed.
func (c *Client) Friends() (list []Friend) {
	const ordinaryFriends, offline = 4, 0
	_ = c.do(func() {
		for i := range c.lib.friendCount(c.friends, ordinaryFriends) {
			id := c.lib.friendAt(c.friends, i, ordinaryFriends)
			list = append(list, Friend{id, c.lib.friendName(c.friends, id), c.lib.friendState(c.friends, id) != offline})
		}
	})
	return list
}

// Invitations delivers what the user accepts while the game runs. Only the latest waits to be read.
// After [Attach] nothing comes, since the game gets GameLobbyJoinRequested_t itself.
func (c *Client) Invitations() <-chan Invitation { return c.invitations }

func (c *Client) deliver(invitation Invitation) {
	select {
	case <-c.invitations:
	default:
	}
	c.invitations <- invitation
}

// InvitationIn finds the invitation that Steam started the game for. It is in os.Args, as "+connect_lobby ID".
func InvitationIn(args []string) (invitation Invitation, found bool) {
	at := slices.Index(args, "+connect_lobby")
	if at < 0 || at+1 == len(args) {
		return Invitation{}, false
	}
	lobby, err := ParseID(args[at+1])
	if err != nil || !lobby.IsLobby() {
		return Invitation{}, false
	}
	return Invitation{Lobby: lobby}, true
}
