package relay

import (
	"errors"
	"fmt"
	"net/netip"
	"testing"

	"github.com/pion/stun/v4"
)

var changeRequest = stun.RawAttribute{Type: stun.AttrChangeRequest, Value: []byte{0, 0, 0, 6}}

func TestSTUNRefusesAttributesThatItMustUnderstandAndDoesNot(t *testing.T) {
	client := netip.MustParseAddrPort("[fd00::1]:4242")
	raw := func(t stun.AttrType) stun.Setter { return stun.RawAttribute{Type: t, Value: make([]byte, 4)} }
	for name, c := range map[string]struct {
		attributes []stun.Setter
		unknown    string // in hexadecimal
	}{
		"CHANGE-REQUEST":      {[]stun.Setter{changeRequest}, "0003"},
		"each is listed once": {[]stun.Setter{raw(0x7fff), changeRequest, raw(0x8000), raw(0x7fff), raw(0x27)}, "7fff00030027"},
		"optional":            {[]stun.Setter{raw(0x8000), stun.Fingerprint}, ""},
		"credentials":         {[]stun.Setter{stun.NewUsername("u"), stun.NewShortTermIntegrity("p"), raw(0x7fff)}, ""},
	} {
		request := stun.MustBuild(append([]stun.Setter{stun.TransactionID, stun.BindingRequest}, c.attributes...)...)
		var responder stunResponder
		var answer stun.Message
		sent := 0
		for ; answer.Raw == nil && sent < 3*len(request.Raw); sent += len(request.Raw) {
			answer.Raw = responder.answer(client, request.Raw)
		}
		if err := answer.Decode(); err != nil || len(answer.Raw) > sent || answer.TransactionID != request.TransactionID {
			t.Fatalf("%s: %d bytes were answered with %x (%v)", name, sent, answer.Raw, err)
		}
		if c.unknown == "" {
			var mapped stun.XORMappedAddress
			if err := mapped.GetFrom(&answer); err != nil || answer.Type != stun.BindingSuccess || mapped.String() != client.String() {
				t.Errorf("%s: got %v with %v (%v)", name, &answer, mapped, err)
			}
			continue
		}
		var code stun.ErrorCodeAttribute
		unknown, err := answer.Get(stun.AttrUnknownAttributes)
		if err := errors.Join(err, code.GetFrom(&answer)); err != nil || answer.Type != stun.BindingError || code.Code != 420 ||
			fmt.Sprintf("%x", unknown) != c.unknown {
			t.Errorf("%s: got %v, error %v, attributes %x (%v)", name, &answer, code, unknown, err)
		}
	}
}
