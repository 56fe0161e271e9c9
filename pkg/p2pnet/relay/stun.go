package relay

import (
	"net/netip"

	"github.com/pion/stun/v4"
)

const maxSTUNCredits = 4096

// A stunResponder answers binding requests. It never sends more bytes than it got, since the
// sender's address may be forged. The smallest request is shorter than its answer, so it is
// answered only once its repeats have added up to the answer's size.
type stunResponder struct {
	credit map[netip.AddrPort]int // bytes received and not yet answered
}

// answer returns nil if there is nothing to send.
func (r *stunResponder) answer(from netip.AddrPort, datagram []byte) []byte {
	request := stun.Message{Raw: datagram}
	if !stun.IsMessage(datagram) || request.Decode() != nil || request.Type != stun.BindingRequest {
		return nil
	}
	answer, err := stun.Build(stun.NewTransactionIDSetter(request.TransactionID), stun.BindingSuccess,
		&stun.XORMappedAddress{IP: from.Addr().AsSlice(), Port: int(from.Port())})
	if err != nil {
		return nil
	}
	credit := r.credit[from] + len(datagram)
	if credit >= len(answer.Raw) {
		delete(r.credit, from)
		return answer.Raw
	}
	if r.credit == nil || len(r.credit) >= maxSTUNCredits {
		r.credit = make(map[netip.AddrPort]int)
	}
	r.credit[from] = credit
	return nil
}
