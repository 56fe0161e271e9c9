package world

import "github.com/p2pnet/p2pnet/internal/tap"

func init() { tap.Transients = transients }

func transients(data []byte) (ids []uint64) {
	s, err := decodeSection(data)
	if err != nil {
		return nil // Restore reports it
	}
	for _, r := range s.Objects {
		if (r.Avatar || r.Temporary) && !r.Persistent {
			ids = append(ids, uint64(r.ID))
		}
	}
	return ids
}
