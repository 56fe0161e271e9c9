package bridge

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// A peerRef is one peer as a command gives it: an id, "host" or a name. The zero value stands for id 0.
type peerRef struct {
	id   p2pnet.PeerID
	word string // if it is no number
}

// UnmarshalText takes every number for an id, so that no player can pass for another by choosing a name.
func (r *peerRef) UnmarshalText(text []byte) error {
	n, err := strconv.ParseFloat(string(text), 64)
	switch {
	case len(text) == 0:
		return errors.New("expected a peer's id or name")
	case err != nil || math.IsNaN(n) || math.IsInf(n, 0): // Nan is a name
		*r = peerRef{word: string(text)}
	case n != math.Trunc(n):
		return errors.New("expected a whole number")
	case n < 0 || n > math.MaxUint32:
		return errors.New("the number is out of range")
	default:
		*r = peerRef{id: p2pnet.PeerID(n)}
	}
	return nil
}

func (r peerRef) is(keyword string) bool { return strings.EqualFold(r.word, keyword) }

// in finds the peer. An id is passed on unchecked, for the command to judge.
func (r peerRef) in(s *p2pnet.Session) (p2pnet.PeerID, error) {
	switch {
	case r.word == "":
		return r.id, nil
	case r.is("host"):
		return s.HostID(), nil
	case r.is("all") || r.is("others"):
		return 0, fmt.Errorf("expected one peer, not %s", r.word)
	}
	return peerNamed(s.Peers(), r.word)
}

// peerNamed ignores letter case, unless a name matches exactly.
func peerNamed(peers []p2pnet.Peer, name string) (p2pnet.PeerID, error) {
	var matches, similar []p2pnet.PeerID
	for _, p := range peers {
		if p.Name == name {
			matches = append(matches, p.ID)
		} else if strings.EqualFold(p.Name, name) {
			similar = append(similar, p.ID)
		}
	}
	if matches == nil {
		matches = similar
	}
	switch len(matches) {
	case 0:
		return 0, fmt.Errorf("%w: nobody is called %.40q", p2pnet.ErrUnknownPeer, name)
	case 1:
		return matches[0], nil
	}
	return 0, fmt.Errorf("several peers are called %.40q; give one of the ids %v", name, matches)
}

// A Recipient is all, others, host, or a peer's id or name. The zero value is the host.
type Recipient struct{ peer peerRef }

// ParseRecipient reads a recipient's text form.
func ParseRecipient(text string) (r Recipient, err error) {
	if r.peer.UnmarshalText([]byte(text)) != nil || r == (Recipient{}) {
		return Recipient{}, errors.New("expected all, others, host or a peer's id or name")
	}
	return r, nil
}

// UnmarshalText is ParseRecipient.
func (r *Recipient) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRecipient(string(text))
	return err
}

// Group reports whether it is all or others.
func (r Recipient) Group() bool { return r.peer.is("all") || r.peer.is("others") }

func (r Recipient) isHost() bool { return r == Recipient{} || r.peer.is("host") }

// Peer finds the one peer that is meant.
func (r Recipient) Peer(s *p2pnet.Session) (p2pnet.PeerID, error) {
	if r.isHost() {
		return s.HostID(), nil
	}
	return r.peer.in(s)
}

// Target finds where an event goes.
func (r Recipient) Target(s *p2pnet.Session) (p2pnet.Target, error) {
	switch {
	case r.isHost():
		return p2pnet.ToHost, nil
	case r.peer.is("all"):
		return p2pnet.ToAll, nil
	case r.peer.is("others"):
		return p2pnet.ToOthers, nil
	}
	id, err := r.peer.in(s)
	return p2pnet.To(id), err
}
