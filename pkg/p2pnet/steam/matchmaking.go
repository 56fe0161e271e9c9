package steam

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// Visibility says who can enter a lobby. It does not keep anyone out of the session, as a password or Approve does.
type Visibility int

// The visibilities.
const (
	FriendsOnly Visibility = iota // members' friends, and whoever is invited
	InviteOnly                    // whoever is invited
	Public                        // anyone, and Lobbies lists it
)

var lobbyTypes = map[Visibility]int32{InviteOnly: 0, FriendsOnly: 1, Public: 2}

// The keys of a lobby's data. They hold no IP address, since anyone can read a public lobby's.
const (
	keyGame     = "p2pnet.game"
	keyName     = "p2pnet.name"
	keyJoinable = "p2pnet.joinable"
	keyHost     = "p2pnet.host" // of a member: the session's time when it began to host
)

const (
	maxMembers = 250 // Steam's limit. The session counts the players, of whom some may not be on Steam
	hostWait   = 5 * time.Second
)

// gameValue is never empty, since Steam cannot tell an empty value from none.
func gameValue(game string) string { return "1:" + game }

// CreateLobby makes a lobby that leads to s, which this peer hosts with a [Conn]. The lobby follows s as [Lobby.Follow] says.
func (c *Client) CreateLobby(ctx context.Context, s *p2pnet.Session, visibility Visibility) (*Lobby, error) {
	lobbyType, known := lobbyTypes[visibility]
	if !known {
		return nil, fmt.Errorf("%w: %d is no visibility of a lobby", p2pnet.ErrBadConfig, visibility)
	}
	if !s.IsHost() {
		return nil, p2pnet.ErrNotHost
	}
	game, name := gameValue(s.Game()), s.Name()
	lobby, err := c.enter(ctx, func() call { return c.lib.createLobby(c.matchmaking, lobbyType, maxMembers) }, c.awaitCreated)
	if err == nil {
		err = c.do(func() {
			c.lib.setLobbyData(c.matchmaking, lobby.id, keyGame, game)
			c.lib.setLobbyData(c.matchmaking, lobby.id, keyName, name)
		})
	}
	if err != nil {
		return nil, fmt.Errorf("creating a Steam lobby: %w", err)
	}
	lobby.Follow(s)
	return lobby, nil
}

func (c *Client) awaitCreated(pending call) (ID, error) {
	data, err := c.await(c.closing, pending, idLobbyCreated, c.packing.lobbyCreatedSize())
	if err != nil {
		return 0, err
	}
	result, id := c.packing.parseLobbyCreated(data)
	if result != resultOK {
		return 0, refusal(createRefusals, result)
	}
	return id, nil
}

// JoinLobby enters a lobby, and waits until it shows who hosts. Then Join [Lobby.Host], and call [Lobby.Follow].
func (c *Client) JoinLobby(ctx context.Context, id ID) (*Lobby, error) {
	if !id.IsLobby() {
		return nil, fmt.Errorf("%w: %v is not a lobby", p2pnet.ErrBadTarget, id)
	}
	lobby, err := c.enter(ctx,
		func() call { return c.lib.joinLobby(c.matchmaking, id) },
		func(pending call) (ID, error) { return id, c.awaitEntered(pending) })
	if err != nil {
		return nil, fmt.Errorf("joining the lobby %v: %w", id, err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, hostWait, errors.New("nobody in it hosts a session"))
	defer cancel()
	if err := c.poll(ctx, func() bool { return lobby.host() != 0 }); err != nil {
		lobby.Leave()
		return nil, fmt.Errorf("joining the lobby %v: %w", id, err)
	}
	return lobby, nil
}

func (c *Client) awaitEntered(pending call) error {
	data, err := c.await(c.closing, pending, idLobbyEnter, c.packing.lobbyEnterSize())
	if err != nil {
		return err
	}
	if response := parseLobbyEnter(data); response != resultOK {
		return refusal(enterRefusals, response)
	}
	return nil
}

// enter makes a request that puts the user in a lobby. Steam cannot cancel
// one, so a worker waits for the result, and leaves if the caller has given up.
func (c *Client) enter(ctx context.Context, request func() call, await func(call) (ID, error)) (*Lobby, error) {
	entered, failed := make(chan *Lobby), make(chan error, 1)
	err := c.do(func() {
		pending := request()
		c.spawn(func() {
			id, err := await(pending)
			if err != nil {
				failed <- err
				return
			}
			lobby := newLobby(c, id)
			select {
			case entered <- lobby:
			case <-ctx.Done():
				lobby.stop()
			case <-c.closing.Done():
			}
			lobby.stay()
		})
	})
	if err != nil {
		return nil, err
	}
	select {
	case lobby := <-entered:
		return lobby, nil
	case err := <-failed:
		return nil, err
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-c.closing.Done():
		return nil, context.Cause(c.closing)
	}
}

// createRefusals are by EResult, and enterRefusals by EChatRoomEnterResponse.
var (
	createRefusals = map[int32]string{
		3:  "the Steam client is offline",
		15: "this app or account may not create lobbies",
		16: "no answer from Steam's servers",
		25: "this account has created too many lobbies",
	}
	enterRefusals = map[int32]string{
		2:  "it does not exist any more",
		3:  "it is full, closed, or only for friends or those who are invited",
		4:  "it is full",
		6:  "this account is banned from it",
		7:  "this account is limited",
		10: "a member has blocked this account",
		11: "this account has blocked a member",
		15: "this account has tried too often; wait a moment",
	}
)

func refusal(reasons map[int32]string, code int32) error {
	if reason, known := reasons[code]; known {
		return errors.New(reason)
	}
	return fmt.Errorf("refused with Steam's code %d", code)
}

// A Listing is a public lobby.
type Listing struct {
	ID       ID
	Name     string // of the session, as its first host wrote it
	Members  int    // those who are in the lobby, which leaves out players on other transports
	Joinable bool   // the session is open and not full
}

// Lobbies lists up to 50 public lobbies whose sessions have this Config.Game. The nearest come first.
func (c *Client) Lobbies(ctx context.Context, game string) (list []Listing, err error) {
	select {
	case c.searching <- struct{}{}:
		defer func() { <-c.searching }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var pending call
	err = c.do(func() {
		const equal, worldwide = 0, 3
		c.lib.filterText(c.matchmaking, keyGame, gameValue(game), equal)
		c.lib.filterDistance(c.matchmaking, worldwide)
		pending = c.lib.requestLobbies(c.matchmaking)
	})
	if err != nil {
		return nil, err
	}
	data, err := c.await(ctx, pending, idLobbyMatchList, lobbyMatchListSize)
	if err != nil {
		return nil, fmt.Errorf("listing Steam lobbies: %w", err)
	}
	err = c.do(func() {
		for i := range int32At(data, 0) {
			list = append(list, c.listing(c.lib.lobbyAt(c.matchmaking, i)))
		}
	})
	return list, err
}

func (c *Client) listing(id ID) Listing {
	return Listing{
		ID:       id,
		Name:     c.lib.lobbyData(c.matchmaking, id, keyName),
		Members:  int(c.lib.memberCount(c.matchmaking, id)),
		Joinable: c.lib.lobbyData(c.matchmaking, id, keyJoinable) == "true",
	}
}
