package steam

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// object points to one of Steam's interfaces.
type object uintptr

// call is the handle of a request whose result comes later.
type call uint64

// A library is the functions of Valve's flat C interface that this package calls.
type library struct {
	handle uintptr

	init           func(errorText *[1024]byte) int32
	shutdown       func()
	isSteamRunning func() bool
	pipe           func() int32

	dispatchInit func()
	runFrame     func(pipe int32)
	nextCallback func(pipe int32, next *callback) bool
	freeCallback func(pipe int32)

	user     func() object
	loggedOn func(object) bool
	steamID  func(object) ID

	utils         func() object
	callCompleted func(o object, c call, failed *bool) bool
	callResult    func(o object, c call, result *byte, size, id int32, failed *bool) bool

	networkingUtils func() object
	initRelayAccess func(object)
	setConfig       func(o object, key, value int32) bool

	messages      func() object
	send          func(o object, to *identity, data *byte, size uint32, flags, channel int32) int32
	receive       func(o object, channel int32, into **message, most int32) int32
	release       func(*message)
	acceptSession func(o object, from *identity) bool
	closeChannel  func(o object, with *identity, channel int32) bool

	friends      func() object
	ownName      func(object) string
	friendCount  func(o object, flags int32) int32
	friendAt     func(o object, index, flags int32) ID
	friendName   func(o object, friend ID) string
	friendState  func(o object, friend ID) int32
	inviteDialog func(o object, lobby ID)

	matchmaking    func() object
	createLobby    func(o object, visibility, members int32) call
	joinLobby      func(o object, lobby ID) call
	leaveLobby     func(o object, lobby ID)
	inviteToLobby  func(o object, lobby, friend ID) bool
	lobbyOwner     func(o object, lobby ID) ID
	lobbyData      func(o object, lobby ID, key string) string
	setLobbyData   func(o object, lobby ID, key, value string) bool
	memberCount    func(o object, lobby ID) int32
	memberAt       func(o object, lobby ID, index int32) ID
	memberData     func(o object, lobby, member ID, key string) string
	setMemberData  func(o object, lobby ID, key, value string)
	filterText     func(o object, key, value string, comparison int32)
	filterDistance func(o object, distance int32)
	requestLobbies func(object) call
	lobbyAt        func(o object, index int32) ID
}

// symbols maps each function's name, without "SteamAPI_", to its field. Where SDKs differ in a name, spaces separate the choices.
func (l *library) symbols() map[string]any {
	return map[string]any{
		"InitFlat":       &l.init,
		"Shutdown":       &l.shutdown,
		"IsSteamRunning": &l.isSteamRunning,
		"GetHSteamPipe":  &l.pipe,

		"ManualDispatch_Init":             &l.dispatchInit,
		"ManualDispatch_RunFrame":         &l.runFrame,
		"ManualDispatch_GetNextCallback":  &l.nextCallback,
		"ManualDispatch_FreeLastCallback": &l.freeCallback,

		"SteamUser_v023":        &l.user,
		"ISteamUser_BLoggedOn":  &l.loggedOn,
		"ISteamUser_GetSteamID": &l.steamID,

		"SteamUtils_v011 SteamUtils_v010": &l.utils,
		"ISteamUtils_IsAPICallCompleted":  &l.callCompleted,
		"ISteamUtils_GetAPICallResult":    &l.callResult,

		"SteamNetworkingUtils_SteamAPI_v004":              &l.networkingUtils,
		"ISteamNetworkingUtils_InitRelayNetworkAccess":    &l.initRelayAccess,
		"ISteamNetworkingUtils_SetGlobalConfigValueInt32": &l.setConfig,

		"SteamNetworkingMessages_SteamAPI_v002":             &l.messages,
		"ISteamNetworkingMessages_SendMessageToUser":        &l.send,
		"ISteamNetworkingMessages_ReceiveMessagesOnChannel": &l.receive,
		"SteamNetworkingMessage_t_Release":                  &l.release,
		"ISteamNetworkingMessages_AcceptSessionWithUser":    &l.acceptSession,
		"ISteamNetworkingMessages_CloseChannelWithUser":     &l.closeChannel,

		"SteamFriends_v018 SteamFriends_v017":           &l.friends,
		"ISteamFriends_GetPersonaName":                  &l.ownName,
		"ISteamFriends_GetFriendCount":                  &l.friendCount,
		"ISteamFriends_GetFriendByIndex":                &l.friendAt,
		"ISteamFriends_GetFriendPersonaName":            &l.friendName,
		"ISteamFriends_GetFriendPersonaState":           &l.friendState,
		"ISteamFriends_ActivateGameOverlayInviteDialog": &l.inviteDialog,

		"SteamMatchmaking_v009":                               &l.matchmaking,
		"ISteamMatchmaking_CreateLobby":                       &l.createLobby,
		"ISteamMatchmaking_JoinLobby":                         &l.joinLobby,
		"ISteamMatchmaking_LeaveLobby":                        &l.leaveLobby,
		"ISteamMatchmaking_InviteUserToLobby":                 &l.inviteToLobby,
		"ISteamMatchmaking_GetLobbyOwner":                     &l.lobbyOwner,
		"ISteamMatchmaking_GetLobbyData":                      &l.lobbyData,
		"ISteamMatchmaking_SetLobbyData":                      &l.setLobbyData,
		"ISteamMatchmaking_GetNumLobbyMembers":                &l.memberCount,
		"ISteamMatchmaking_GetLobbyMemberByIndex":             &l.memberAt,
		"ISteamMatchmaking_GetLobbyMemberData":                &l.memberData,
		"ISteamMatchmaking_SetLobbyMemberData":                &l.setMemberData,
		"ISteamMatchmaking_AddRequestLobbyListStringFilter":   &l.filterText,
		"ISteamMatchmaking_AddRequestLobbyListDistanceFilter": &l.filterDistance,
		"ISteamMatchmaking_RequestLobbyList":                  &l.requestLobbies,
		"ISteamMatchmaking_GetLobbyByIndex":                   &l.lobbyAt,
	}
}

// load opens the library for good. Valve's has threads of its own, so unloading it is not safe.
func load(path string) (*library, error) {
	handle, err := openLibrary(path)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoLibrary, err)
	}
	l := &library{handle: handle}
	if findSymbol(handle, "SteamAPI_InitFlat") == 0 {
		return nil, fmt.Errorf("%w: %s is another library, or older than Steamworks SDK 1.59", ErrNoLibrary, path)
	}
	for choices, field := range l.symbols() {
		names := strings.Fields(choices)
		var address uintptr
		for i := 0; i < len(names) && address == 0; i++ {
			address = findSymbol(handle, "SteamAPI_"+names[i])
		}
		if address == 0 {
			return nil, fmt.Errorf("%w: %s has no SteamAPI_%s, so its SDK may be too new", ErrNoLibrary, path, names[0])
		}
		bind(field, address)
	}
	return l, nil
}

// libraryPath is the file that the game chose, or else the default. It makes a chosen path absolute,
// since the system would not look for a bare name in the working directory.
func libraryPath(chosen, byDefault string) string {
	absolute, err := filepath.Abs(chosen)
	if chosen == "" || err != nil {
		return cmp.Or(chosen, byDefault)
	}
	return absolute
}

func libraryName() string {
	switch runtime.GOOS {
	case "windows":
		return "steam_api64.dll"
	case "darwin":
		return "libsteam_api.dylib"
	}
	return "libsteam_api.so"
}

// defaultLibrary is the copy beside the program, or else the name for the system to search for.
func defaultLibrary() string {
	program, err := os.Executable()
	beside := filepath.Join(filepath.Dir(program), libraryName())
	if err == nil {
		_, err = os.Stat(beside)
	}
	if err != nil {
		return libraryName()
	}
	return beside
}
