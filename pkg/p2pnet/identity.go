package p2pnet

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/handshake"
)

const identityPrefix = "p2pnet-identity-1:"

// Key is the public half of an [Identity]. The handshake proves that a peer holds the other half.
type Key [32]byte

// String returns the key in hexadecimal.
func (k Key) String() string { return hex.EncodeToString(k[:]) }

// MarshalText returns the key in hexadecimal.
func (k Key) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, k[:]), nil }

// UnmarshalText reads what MarshalText or String wrote, ignoring case and surrounding space.
func (k *Key) UnmarshalText(text []byte) error {
	key, err := hex.AppendDecode(nil, bytes.TrimSpace(text))
	if err != nil || len(key) != len(k) {
		return fmt.Errorf("%.20q is not a key, which is 64 hexadecimal digits", text)
	}
	*k = Key(key)
	return nil
}

// MarshalJSON writes an array of 32 numbers, which is what programs built on the first release read.
func (k Key) MarshalJSON() ([]byte, error) { return json.Marshal([32]byte(k)) }

// UnmarshalJSON reads that array, or the key's text.
func (k *Key) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte(`"`)) {
		return json.Unmarshal(data, (*[32]byte)(k))
	}
	var text string
	if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	return k.UnmarshalText([]byte(text))
}

// Identity is a peer's secret key. Keep its text where only the player can read it.
type Identity struct{ static handshake.Static }

// NewIdentity makes a random identity.
func NewIdentity() Identity {
	var private [32]byte
	rand.Read(private[:])
	return Identity{handshake.NewStatic(private)}
}

// Key returns what other peers know this identity by.
func (i Identity) Key() Key { return i.static.Public }

// String shows the public key only, so that printing a Config does not leak the identity.
func (i Identity) String() string { return "identity " + i.Key().String() }

// MarshalText returns the secret as one line of text.
func (i Identity) MarshalText() ([]byte, error) {
	return hex.AppendEncode([]byte(identityPrefix), i.static.Private[:]), nil
}

// UnmarshalText reads what MarshalText wrote, ignoring case and surrounding space.
func (i *Identity) UnmarshalText(text []byte) error {
	text = bytes.ToLower(bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff"))))
	digits, found := bytes.CutPrefix(text, []byte(identityPrefix))
	if !found {
		return fmt.Errorf("not an identity: it does not start with %q", identityPrefix)
	}
	private, err := hex.AppendDecode(nil, digits)
	if err != nil || len(private) != 32 {
		return errors.New("damaged identity: it needs 64 hexadecimal digits")
	}
	i.static = handshake.NewStatic([32]byte(private))
	return nil
}
