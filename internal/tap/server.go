package tap

import "io"

// HandshakeHash takes a *p2pnet.Session, and returns the Noise handshake hash of its present link to a peer.
// The two ends of that link have the same, and no other link does.
var HandshakeHash func(session io.Closer, peer uint32) (hash [32]byte, linked bool)

// Transients returns the ids of the objects in a saved world that are despawned when their owners leave.
var Transients func(section []byte) []uint64
