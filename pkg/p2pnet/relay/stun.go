package relay

import (
	"encoding/binary"
	"net/netip"
	"slices"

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
	parts := []stun.Setter{stun.BindingSuccess, &stun.XORMappedAddress{IP: from.Addr().AsSlice(), Port: int(from.Port())}}
	if unknown := unknownAttributes(&request); unknown != nil {
		// The error has no reason phrase, which would make it longer than most requests.
		parts = []stun.Setter{
			stun.BindingError, stun.ErrorCodeAttribute{Code: stun.CodeUnknownAttribute},
			stun.RawAttribute{Type: stun.AttrUnknownAttributes, Value: unknown},
		}
	}
	// The id comes first, since an IPv6 address is masked with it.
	answer, err := stun.Build(slices.Insert(parts, 0, stun.NewTransactionIDSetter(request.TransactionID))...)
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

// baseAttributes are those of STUN itself that a server must understand. A server that asks for no credentials ignores them.
var baseAttributes = []stun.AttrType{
	stun.AttrMappedAddress, stun.AttrUsername, stun.AttrErrorCode, stun.AttrUnknownAttributes, stun.AttrRealm,
	stun.AttrNonce, stun.AttrPasswordAlgorithm, stun.AttrUserhash, stun.AttrXORMappedAddress,
}

// unknownAttributes returns the value of UNKNOWN-ATTRIBUTES (RFC 8489, 6.3.1), or nil if the request can be served.
// A client that sends CHANGE-REQUEST would otherwise take the answer as proof that its router lets strangers in.
func unknownAttributes(request *stun.Message) (value []byte) {
	var listed []stun.AttrType
	for _, attribute := range request.Attributes {
		t := attribute.Type
		if t == stun.AttrMessageIntegrity || t == stun.AttrMessageIntegritySHA256 {
			break // what follows is to be ignored
		}
		if t.Required() && !slices.Contains(baseAttributes, t) && !slices.Contains(listed, t) {
			listed, value = append(listed, t), binary.BigEndian.AppendUint16(value, t.Value())
		}
	}
	return value
}
