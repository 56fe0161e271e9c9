package transfer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/hooks"
)

const (
	// maxIncoming bounds one peer's transfers. It is above maxOffered, since cancelled ones take a moment to end.
	maxIncoming = 4 * maxOffered
	// maxEnded is how many results are remembered for each peer, which may have missed them.
	maxEnded = 2 * maxIncoming
)

// The receiver holds the transfers that come to this peer, and shares its queue between them.
type receiver struct {
	alive   context.Context
	session *p2pnet.Session
	maxSize int64
	track   func(*Transfer)
	onOffer hooks.List[func(*Offer)]

	list  []*incoming // oldest first
	byKey map[key]*incoming
	peers map[p2pnet.PeerID]*offerer
}

// An offerer is what the receiver remembers of one player.
type offerer struct {
	open  int
	ended []status // oldest first
}

func newReceiver(alive context.Context, s *p2pnet.Session, maxSize int64, track func(*Transfer)) *receiver {
	return &receiver{alive: alive, session: s, maxSize: maxSize, track: track, byKey: map[key]*incoming{}, peers: map[p2pnet.PeerID]*offerer{}}
}

func (r *receiver) listen() error {
	s := r.session
	s.OnHostChange(func(p2pnet.PeerID) {
		for _, in := range r.list {
			in.reminder = reminder{}
		}
	})
	s.OnRestart(func(p p2pnet.Peer) { r.drop(p.ID, fmt.Errorf("%w: peer %d restarted", ErrInterrupted, p.ID)) })
	s.OnLeave(func(p p2pnet.Peer, _ p2pnet.DisconnectError) { r.drop(p.ID, departed(p.ID)) })
	return errors.Join(
		offerCall.Handle(s, func(from p2pnet.PeerID, o offer) (struct{}, error) { return struct{}{}, r.onOfferCall(from, o) }),
		stopEvent.On(s, func(from p2pnet.PeerID, st stop) {
			if in := r.byKey[key{from, st.ID}]; in != nil {
				in.abort(st.Outcome.explain("sender", st.Reason))
			}
		}),
		dataEvent.On(s, func(from p2pnet.PeerID, message []byte) {
			header, data, ok := parseChunk(message)
			if in := r.byKey[key{from, header.id}]; ok && in != nil {
				in.onChunk(header, data)
			}
		}),
	)
}

func (r *receiver) drop(peer p2pnet.PeerID, why error) {
	delete(r.peers, peer)
	for _, in := range r.list {
		if in.peer == peer {
			in.abort(why)
		}
	}
}

func (r *receiver) onOfferCall(from p2pnet.PeerID, o offer) error {
	if _, isPlayer := r.session.Peer(from); !isPlayer {
		return errors.New("only players may send transfers")
	}
	if err := o.check(); err != nil {
		return err
	}
	if in := r.byKey[key{from, o.ID}]; in != nil {
		in.reminder = reminder{}
		return nil
	}
	if r.peers[from] == nil {
		r.peers[from] = new(offerer)
	}
	peer := r.peers[from]
	if i := slices.IndexFunc(peer.ended, func(st status) bool { return st.ID == o.ID }); i >= 0 {
		_ = statusEvent.RaiseToPeer(r.session, from, peer.ended[i]) // The sender asks again if this fails.
		return nil
	}
	if peer.open < maxIncoming { // Otherwise the sender's reminder brings the offer back.
		peer.open++
		r.admit(newIncoming(r.alive, r.session, from, o, peer))
	}
	return nil
}

func (r *receiver) admit(in *incoming) {
	r.list, r.byKey[in.key()] = append(r.list, in), in
	r.track(in.Transfer)
	if in.size > r.maxSize {
		in.abort(&refusal{fmt.Sprintf("%d bytes are over the receiver's limit of %d", in.size, r.maxSize), true})
		return
	}
	asked, offer := false, &Offer{in.Transfer, in}
	for call := range r.onOffer.Each {
		asked = true
		call(offer)
	}
	if !asked {
		offer.Refuse("the receiver accepts no transfers")
	}
}

// update hands out credit. All of it together fits this peer's queue, so while the game is loading
// nothing backs up on the host, where it would hold up the senders' other transfers. Each transfer may have
// half of what the others leave, so that some is left for a new one even if the old ones stand still.
func (r *receiver) update(now time.Time) {
	limits := r.session.Limits()
	free := int64(limits.PeerQueue) * 7 / 8
	for _, in := range r.list {
		free -= in.credit()
	}
	for _, in := range r.list {
		free += in.credit()
		in.update(now, free/2, chunkSize(limits))
		free -= in.credit()
	}
	r.list = slices.DeleteFunc(r.list, func(in *incoming) bool {
		if in.done {
			r.forget(in)
		}
		return in.done
	})
}

func (r *receiver) forget(in *incoming) {
	delete(r.byKey, in.key())
	result, peer := in.status(), in.offerer
	peer.open--
	peer.ended = append(peer.ended[max(0, len(peer.ended)-maxEnded+1):], result)
	if r.peers[in.peer] == peer { // The process that offered it is still there.
		_ = statusEvent.RaiseToPeer(r.session, in.peer, result) // It asks again if this fails.
	}
}
