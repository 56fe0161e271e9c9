package relay

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"net/netip"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/spelling"
)

const (
	credentialLifetime = 10 * time.Minute
	nonceLifetime      = 30 * time.Second // a nonce is good for one to two of these

	scopeSize      = len(groupID{}) + 8
	credentialSize = scopeSize + len(key{})
)

// Each use of a key has its own label.
const (
	labelToken    = "p2pnet relay token"
	labelProof    = "proof"
	labelDelegate = "delegate"
	labelSeal     = "seal"
	labelNonce    = "nonce"
)

type key [sha256.Size]byte

func tokenKey(token string) key { return mac([]byte(token), labelToken, nil) }

// tokenKeys returns the key of the token as it was typed, then those of its other Unicode spellings.
func tokenKeys(token string) []key {
	var keys []key
	for _, text := range spelling.All(token) {
		keys = append(keys, tokenKey(text))
	}
	return keys
}

func (k key) derive(label string, data []byte) key { return mac(k[:], label, data) }

func mac(secret []byte, label string, data []byte) key {
	h := hmac.New(sha256.New, secret)
	h.Write([]byte(label))
	h.Write(data)
	return key(h.Sum(nil))
}

// proves reports whether a registration was made with this key.
func (k key) proves(datagram []byte) bool {
	signed := len(datagram) - len(key{})
	want := k.derive(labelProof, datagram[:signed])
	return hmac.Equal(want[:], datagram[signed:])
}

// nonceFor needs no memory of who was challenged.
func (k key) nonceFor(port uint16, addr netip.AddrPort, now time.Time) nonce {
	data := binary.BigEndian.AppendUint64(nil, uint64(now.Unix()/int64(nonceLifetime/time.Second)))
	sum := k.derive(labelNonce, appendAddr(binary.BigEndian.AppendUint16(data, port), addr))
	return nonce(sum[:])
}

func (k key) issued(n nonce, port uint16, addr netip.AddrPort, now time.Time) bool {
	current, previous := k.nonceFor(port, addr, now), k.nonceFor(port, addr, now.Add(-nonceLifetime))
	return hmac.Equal(n[:], current[:]) || hmac.Equal(n[:], previous[:])
}

// A groupID names the leases of one session: its host's and its heirs'.
type groupID [8]byte

// groupOf hides the id, which would let an heir take the host's own port. A host that restarts
// has a new instance, and so a new group: its old session may go on under an heir.
func groupOf(id leaseID, from instance) groupID {
	text := id[:]
	if from != (instance{}) {
		text = append(text, from[:]...)
	}
	sum := sha256.Sum256(text)
	return groupID(sum[:])
}

// A scope is what a delegated credential is good for.
type scope struct {
	group   groupID
	expires int64 // Unix seconds, by the relay's clock
}

func (s scope) delegated() bool { return s != scope{} }

func (s scope) append(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(append(dst, s.group[:]...), uint64(s.expires))
}

func parseScope(b []byte) scope {
	return scope{group: groupID(b), expires: int64(binary.BigEndian.Uint64(b[len(groupID{}):]))}
}

// A credential is what a registration is proved with: the token's key, or one
// derived from it for a scope. The relay can derive it again after a restart.
type credential struct {
	scope scope
	key   key
}

func (k key) credentialFor(s scope) credential {
	if !s.delegated() {
		return credential{key: k}
	}
	return credential{scope: s, key: k.derive(labelDelegate, s.append(nil))}
}

func (c credential) append(dst []byte) []byte { return append(c.scope.append(dst), c.key[:]...) }

func parseCredential(b []byte) (credential, bool) {
	if len(b) != credentialSize {
		return credential{}, false
	}
	c := credential{scope: parseScope(b), key: key(b[scopeSize:])}
	return c, c.scope.delegated()
}

// seal encrypts a credential for the holder of k.
func (k key) seal(c credential) []byte { return k.aead().Seal(nil, nil, c.append(nil), nil) }

func (k key) open(sealed []byte) (credential, bool) {
	plain, err := k.aead().Open(nil, nil, sealed, nil)
	if err != nil {
		return credential{}, false
	}
	return parseCredential(plain)
}

func (k key) aead() cipher.AEAD {
	sealKey := k.derive(labelSeal, nil)
	block, _ := aes.NewCipher(sealKey[:])          // fails only on a key of another size
	aead, _ := cipher.NewGCMWithRandomNonce(block) // and this only on another cipher
	return aead
}
