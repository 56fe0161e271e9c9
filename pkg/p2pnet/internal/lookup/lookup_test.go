package lookup

import (
	"errors"
	"net"
	"testing"
)

func TestServerFillsInThePort(t *testing.T) {
	for address, want := range map[string]string{
		"127.0.0.1": "127.0.0.1:9", "127.0.0.1:80\r\n": "127.0.0.1:80", "::1": "[::1]:9", "[::1]": "[::1]:9",
		"[::1]:80": "[::1]:80", "localhost": "127.0.0.1:9",
	} {
		if got, err := Server(t.Context(), address, 9); err != nil || got[0].String() != want {
			t.Errorf("Server(%q) = %v, %v; want %s", address, got, err, want)
		}
	}
}

func TestServerRefusesMalformedAddresses(t *testing.T) {
	for _, address := range []string{"", ":80", "127.0.0.1:0", "127.0.0.1:70000", "udp://localhost:80", "0.0.0.0"} {
		var malformed *net.AddrError
		if _, err := Server(t.Context(), address, 9); !errors.As(err, &malformed) {
			t.Errorf("Server(%q) gave %v", address, err)
		}
	}
}
