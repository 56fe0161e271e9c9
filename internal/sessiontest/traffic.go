package sessiontest

import (
	"math/rand/v2"
	"net/netip"
	"sync/atomic"
)

// Noise returns bytes that do not compress, the same ones for the same seed.
func Noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data) // it never fails
	return data
}

// Traffic returns the UDP payload bytes that all peers send while play runs. It ends a Split.
func (r *Rig) Traffic(play func()) int {
	var sent atomic.Int64
	r.Network.Tap(func(_, _ netip.AddrPort, datagram []byte) bool {
		sent.Add(int64(len(datagram)))
		return true
	})
	defer r.Heal()
	play()
	return int(sent.Load())
}
