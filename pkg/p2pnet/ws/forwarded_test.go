//go:build !js

package ws

import (
	"fmt"
	"net/http"
	"net/netip"
	"testing"

	"github.com/coder/websocket"
)

var trusted = proxies{netip.MustParsePrefix("127.0.0.1/32"), netip.MustParsePrefix("10.0.0.0/24"), netip.MustParsePrefix("::ffff:10.1.0.1/128")}

func TestForwardedAddressesCountOnlyFromTrustedProxies(t *testing.T) {
	for _, c := range []struct {
		from   string
		header []string
		want   string
	}{
		{"192.0.2.1:5", []string{"192.0.2.2"}, "192.0.2.1:5"},
		{"192.0.2.1:5", []string{"192.0.2.2, 127.0.0.1"}, "192.0.2.1:5"},
		{"127.0.0.1:5", nil, "127.0.0.1:5"},
		{"127.0.0.1:5", []string{"192.0.2.2"}, "192.0.2.2:0"},
		{"[::ffff:127.0.0.1]:5", []string{"::ffff:192.0.2.2"}, "192.0.2.2:0"},
		{"10.1.0.1:5", []string{"192.0.2.2:7"}, "192.0.2.2:7"},
		{"127.0.0.1:5", []string{"[2001:db8::1]"}, "[2001:db8::1]:0"},
		{"127.0.0.1:5", []string{"[fe80::1%any text]:7"}, "[fe80::1]:7"},
		{"127.0.0.1:5", []string{"192.0.2.9, 192.0.2.2"}, "192.0.2.2:0"},
		{"127.0.0.1:5", []string{"192.0.2.9", "192.0.2.2,10.0.0.7"}, "192.0.2.2:0"},
		{"127.0.0.1:5", []string{"192.0.2.9, unknown"}, "127.0.0.1:5"},
		{"@", []string{"192.0.2.2"}, "invalid AddrPort"},
	} {
		header := http.Header{"X-Forwarded-For": c.header, "Forwarded": {"for=192.0.2.8"}, "X-Real-Ip": {"192.0.2.8"}}
		if got := trusted.clientOf(&http.Request{RemoteAddr: c.from, Header: header}); got.String() != c.want {
			t.Errorf("from %s with %q: got %v, want %s", c.from, c.header, got, c.want)
		}
	}
}

func FuzzClientCannotChooseItsAddress(f *testing.F) {
	f.Add("10.0.0.1, [::1]:7,")
	f.Fuzz(func(t *testing.T, sent string) {
		request := &http.Request{RemoteAddr: "127.0.0.1:5", Header: http.Header{"X-Forwarded-For": {sent + ", 192.0.2.2"}}}
		if got := trusted.clientOf(request); got.String() != "192.0.2.2:0" {
			t.Fatal(got)
		}
	})
}

func TestConnectionsThroughAProxyCountForEachClient(t *testing.T) {
	server := must(Listen("127.0.0.1:0", Config{MaxPerIP: 1, TrustedProxies: trusted}))
	defer server.Close()
	for i, client := range []int{1, 2, 3, 4, 1} {
		header := http.Header{"X-Forwarded-For": {fmt.Sprint("192.0.2.", client)}}
		conn, _, err := websocket.Dial(t.Context(), server.LocalAddr().String(), &websocket.DialOptions{HTTPHeader: header})
		if admitted := err == nil; admitted != (i < 4) {
			t.Errorf("connection %d: %v", i+1, err)
		}
		if conn != nil {
			t.Cleanup(func() { _ = conn.CloseNow() })
		}
	}
}
