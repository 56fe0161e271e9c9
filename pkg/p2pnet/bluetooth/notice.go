package bluetooth

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/discovery"
)

// serviceData is the one entry of an advertisement. The zero value is none.
type serviceData struct {
	uuid    string
	payload string
}

// uuidStart begins every UUID of p2pnet. The protocol's version and the game's tag complete it.
const uuidStart = "7c1f5e92-3b6a-4d08-a5c4-9e"

// noticeSize is all the room that the 31 bytes of an advertisement leave beside its flags and a UUID.
const noticeSize = 10

const (
	roleMask    = 0b11
	willingFlag = 1 << 2
	openFlag    = 1 << 3
	movableFlag = 1 << 4
)

// A gameTag stands for a game's id, which would not fit.
type gameTag [4]byte

func tagOf(game string) gameTag {
	sum := sha256.Sum256([]byte(game))
	return gameTag(sum[:])
}

// A notice is as much of a beacon as fits an advertisement: all that an election needs, but no text.
type notice struct {
	game     gameTag
	nonce    uint16
	revision uint8 // changes with the texts, which a browser fetches
	claim    discovery.Claim
}

// beaconID is the id of the beacons of the program that drew nonce. The nonce comes
// first, so that it is not always the same adapter that wins a tie.
func beaconID(nonce uint16, from mac) uint64 {
	return uint64(nonce)<<48 | binary.BigEndian.Uint64(append([]byte{0, 0}, from[:]...))
}

func uuidPrefix() string { return fmt.Sprintf("%s%02x", uuidStart, p2pnet.ProtocolVersion) }

func (n notice) encode() serviceData {
	flags := byte(n.claim.Role)
	for flag, set := range map[byte]bool{willingFlag: n.claim.Willing, openFlag: n.claim.Open, movableFlag: n.claim.Movable} {
		if set {
			flags |= flag
		}
	}
	payload := binary.BigEndian.AppendUint16([]byte{flags}, n.nonce)
	payload = binary.BigEndian.AppendUint32(payload, uint32(n.claim.Priority))
	payload = append(payload, byte(min(n.claim.Players, math.MaxUint8)), byte(min(n.claim.MaxPlayers, math.MaxUint8)), n.revision)
	return serviceData{uuidPrefix() + hex.EncodeToString(n.game[:]), string(payload)}
}

// parseNotice ignores flags and bytes that a later release may add.
func parseNotice(data serviceData) (notice, error) {
	digits, ours := strings.CutPrefix(data.uuid, uuidPrefix())
	tag, err := hex.DecodeString(digits)
	if !ours || err != nil || len(tag) != len(gameTag{}) || len(data.payload) < noticeSize {
		return notice{}, errors.New("not a notice of this protocol version")
	}
	p := []byte(data.payload)
	return notice{
		game: gameTag(tag), nonce: binary.BigEndian.Uint16(p[1:]), revision: p[9],
		claim: discovery.Claim{
			Role:    discovery.Role(p[0] & roleMask),
			Willing: p[0]&willingFlag != 0, Open: p[0]&openFlag != 0, Movable: p[0]&movableFlag != 0,
			Priority: int32(binary.BigEndian.Uint32(p[3:])), Players: uint16(p[7]), MaxPlayers: uint16(p[8]),
		},
	}, nil
}
