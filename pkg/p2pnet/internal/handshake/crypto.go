package handshake

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"io"

	"github.com/flynn/noise"
	"golang.org/x/crypto/argon2"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/spelling"
)

// Argon2id's parameters are fixed by the protocol version, so a host cannot choose a joiner's cost.
const (
	argonPasses = 2
	argonKiB    = 19 << 10
)

// Secret is a password as the handshake uses it. The zero value is no password.
type Secret struct {
	Set  bool
	Salt [saltSize]byte
	PSK  [32]byte // of the password as it was typed
	// Respelled holds the keys of its other Unicode spellings, in the order of spelling.All.
	Respelled [][32]byte
}

func (s Secret) keys() [][32]byte { return append([][32]byte{s.PSK}, s.Respelled...) }

// Derive stretches a password. It takes some tens of milliseconds for each spelling.
func Derive(password string, salt [saltSize]byte) Secret {
	if password == "" {
		return Secret{}
	}
	var keys [][32]byte
	for _, text := range spelling.All(password) {
		keys = append(keys, [32]byte(argon2.IDKey([]byte(text), salt[:], argonPasses, argonKiB, 1, 32)))
	}
	return Secret{true, salt, keys[0], keys[1:]}
}

// Static is a long-term X25519 key pair.
type Static struct{ Private, Public [32]byte }

// NewStatic completes the pair for a private key.
func NewStatic(private [32]byte) Static {
	key := must(ecdh.X25519().NewPrivateKey(private[:]))
	return Static{private, [32]byte(key.PublicKey().Bytes())}
}

func newNoise(static Static, initiator bool, prologue []byte, random io.Reader) *noise.HandshakeState {
	return must(noise.NewHandshakeState(noise.Config{
		CipherSuite:           noise.NewCipherSuite(noise.DH25519, noise.CipherAESGCM, noise.HashSHA256),
		Pattern:               noise.HandshakeXX,
		PresharedKeyPlacement: 3,
		Initiator:             initiator,
		Prologue:              prologue,
		Random:                random,
		StaticKeypair:         noise.DHKey{Private: static.Private[:], Public: static.Public[:]},
	}))
}

// A noiseStart holds the inputs of the host's side of messages 1 and 2. Reading message 3 with the
// wrong key spoils a Noise state, so the host runs them again for each spelling of its password.
type noiseStart struct {
	prologue, first, payload []byte
	ephemeral                [32]byte
}

// run returns a state that awaits message 3, and message 2.
func (n *noiseStart) run(static Static) (*noise.HandshakeState, []byte, error) {
	state := newNoise(static, false, n.prologue, bytes.NewReader(n.ephemeral[:]))
	if _, _, _, err := state.ReadMessage(nil, n.first); err != nil {
		return nil, nil, err
	}
	second, _, _, err := state.WriteMessage(nil, n.payload)
	return state, second, err
}

// An attemptKey travels inside Noise message 2. It lets the host tell a wrong
// password from a damaged packet, and the joiner a true refusal from a forged one.
type attemptKey [16]byte

// Each kind is sealed once per attempt, so the kind serves as the nonce.
func (k *attemptKey) aead(kind byte) (cipher.AEAD, []byte) {
	nonce := make([]byte, 12)
	nonce[11] = kind
	return must(cipher.NewGCM(must(aes.NewCipher(k[:])))), nonce
}

// seal appends text, encrypted, and a tag over all of it to the packet.
func (k *attemptKey) seal(packet, text []byte) []byte {
	aead, nonce := k.aead(packet[0])
	return append(packet, aead.Seal(nil, nonce, text, packet)...)
}

// open undoes seal for a packet whose first bytes, up to sealedAt, were not encrypted.
func (k *attemptKey) open(packet []byte, sealedAt int) ([]byte, bool) {
	aead, nonce := k.aead(packet[0])
	text, err := aead.Open(nil, nonce, packet[sealedAt:], packet[:sealedAt])
	return text, err == nil
}

// fill reads from a source of randomness that cannot fail.
func fill(random io.Reader, b []byte) { must(io.ReadFull(random, b)) }

// must is for calls that fail only on a wrong key size or broken randomness.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
