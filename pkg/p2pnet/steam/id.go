package steam

import (
	"fmt"
	"strconv"
	"strings"
)

const (
	network = "steam"
	prefix  = network + ":"
)

// The kinds of account, in bits 52 to 55 of an id. The bits above them are never all zero.
const (
	kindUser            = 1
	kindServer          = 3
	kindAnonymousServer = 4
	kindLobby           = 8
)

// An ID is the 64-bit Steam id of a user or a lobby. It is the net.Addr of a [Conn].
type ID uint64

// ParseID reads steam:ID, or the number alone.
func ParseID(text string) (ID, error) {
	digits := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), prefix)
	number, err := strconv.ParseUint(digits, 10, 64)
	id := ID(number)
	if err != nil || !id.isAccount() && !id.IsLobby() {
		return 0, fmt.Errorf("%q is not a Steam id, which has 17 digits for a user and 18 for a lobby", text)
	}
	return id, nil
}

// Network returns "steam".
func (ID) Network() string { return network }

// String returns steam:ID, the form that Join takes.
func (id ID) String() string { return prefix + strconv.FormatUint(uint64(id), 10) }

// IsLobby reports whether the id is a lobby's.
func (id ID) IsLobby() bool { return id.kind() == kindLobby }

func (id ID) isAccount() bool {
	kind := id.kind()
	return kind == kindUser || kind == kindServer || kind == kindAnonymousServer
}

func (id ID) kind() int {
	if id>>56 == 0 {
		return 0
	}
	return int(id >> 52 & 0xf)
}
