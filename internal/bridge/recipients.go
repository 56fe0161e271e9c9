package bridge

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// recipients are who gets an event: a Recipient or, in JSON, a list of peers.
type recipients struct {
	Recipient
	list []peerRef // nil unless it is a list
}

// UnmarshalList takes peers by id or name.
func (r *recipients) UnmarshalList(items []json.RawMessage) error {
	r.list = make([]peerRef, len(items))
	for i, item := range items {
		var word json.Number
		if json.Unmarshal(item, &word) != nil && json.Unmarshal(item, (*string)(&word)) != nil {
			return errors.New("expected a list of peers' ids or names")
		}
		if err := r.list[i].UnmarshalText([]byte(word)); err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
	}
	return nil
}

func (r recipients) target(s *p2pnet.Session) (p2pnet.Target, error) {
	if r.list == nil {
		return r.Target(s)
	}
	ids := make([]p2pnet.PeerID, len(r.list))
	for i, peer := range r.list {
		var err error
		if ids[i], err = peer.in(s); err != nil {
			return p2pnet.Target{}, err
		}
	}
	return p2pnet.To(ids...), nil
}
