package steam

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"strings"
	"structs"
	"unsafe"
)

// This file has the memory layouts of Valve's structs on 64-bit systems, which are all little-endian.

// identity is SteamNetworkingIdentity.
type identity struct {
	_    structs.HostLayout
	kind int32
	size int32
	id   ID
	_    [120]byte
}

const identityKindSteamID = 16

func identityOf(id ID) *identity { return &identity{kind: identityKindSteamID, size: 8, id: id} }

// user returns 0 for the other kinds of identity, such as IP addresses.
func (i *identity) user() ID {
	if i.kind != identityKindSteamID {
		return 0
	}
	return i.id
}

// message is the start of SteamNetworkingMessage_t.
type message struct {
	_    structs.HostLayout
	data *byte
	size int32
	_    uint32
	from identity
}

// callback is CallbackMsg_t.
type callback struct {
	_    structs.HostLayout
	_    int32
	id   int32
	data *byte
	size int32
}

func (c *callback) payload() []byte { return unsafe.Slice(c.data, c.size) }

// The ids of callbacks and of calls' results.
const (
	idJoinRequested  = 333  // GameLobbyJoinRequested_t
	idLobbyEnter     = 504  // LobbyEnter_t
	idLobbyMatchList = 510  // LobbyMatchList_t
	idLobbyCreated   = 513  // LobbyCreated_t
	idSessionRequest = 1251 // SteamNetworkingMessagesSessionRequest_t
	idSessionFailed  = 1252 // SteamNetworkingMessagesSessionFailed_t
)

// The callbacks that are the same on every system.
const (
	joinRequestedSize  = 16
	lobbyMatchListSize = 4
	sessionRequestSize = 136
	sessionFailedSize  = 696

	failureCodeAt   = 180
	failureTextAt   = 184
	failureTextSize = 128
)

// parseUser reads the identity that both session callbacks start with.
func parseUser(data []byte) ID {
	from := identity{kind: int32At(data, 0), id: idAt(data, 8)}
	return from.user()
}

// packing is the largest alignment in the results of calls, which decides where their padding is.
type packing int

func systemPacking() packing {
	if runtime.GOOS == "windows" {
		return 8
	}
	return 4
}

func (p packing) align(offset int) int { return (offset + int(p) - 1) / int(p) * int(p) }

// LobbyCreated_t is a 32-bit result and then the lobby's id.
func (p packing) lobbyCreatedSize() int { return p.align(4) + 8 }

func (p packing) parseLobbyCreated(data []byte) (result int32, lobby ID) {
	return int32At(data, 0), idAt(data, p.align(4))
}

// LobbyEnter_t ends with a 32-bit response, after 16 bytes that are of no use here.
func (p packing) lobbyEnterSize() int { return p.align(20) }

func parseLobbyEnter(data []byte) (response int32) { return int32At(data, 16) }

func int32At(data []byte, offset int) int32 { return int32(binary.LittleEndian.Uint32(data[offset:])) }

func idAt(data []byte, offset int) ID { return ID(binary.LittleEndian.Uint64(data[offset:])) }

// cString reads text that ends at a zero byte, or else at the end of the buffer.
func cString(buffer []byte) string {
	text, _, _ := bytes.Cut(buffer, []byte{0})
	return strings.ToValidUTF8(string(text), "")
}
