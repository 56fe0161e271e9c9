package wire

import "github.com/p2pnet/p2pnet/internal/address"

// Bounds on one peer's endpoints, which keep a welcome with a full roster within MaxControl.
const (
	MaxEndpoints     = 4
	MaxEndpointBytes = 112 // of all their networks and addresses together
)

// Endpoint is a peer's place on a network other than IP.
// One without an address says only that the peer can dial on that network.
type Endpoint struct {
	_       struct{} `cbor:",toarray"`
	Network string
	Address string
}

// ValidEndpoints checks one peer's endpoints.
func ValidEndpoints(endpoints []Endpoint) bool {
	size := 0
	for _, e := range endpoints {
		size += len(e.Network) + len(e.Address)
		if e.Address == "" {
			e.Address = "-"
		}
		if address.CheckEndpoint(e.Network, e.Address) != nil {
			return false
		}
	}
	return len(endpoints) <= MaxEndpoints && size <= MaxEndpointBytes
}
