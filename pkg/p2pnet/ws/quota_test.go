//go:build !js

package ws

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"github.com/coder/websocket"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/perip"
)

func TestOneAddressCannotTakeEveryConnection(t *testing.T) {
	server := NewServer(Config{MaxConns: 3, MaxPerIP: 2})
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.RemoteAddr = r.URL.Query().Get("from")
		server.ServeHTTP(w, r)
	}))
	defer web.Close()
	defer server.Close()
	for i, step := range []struct {
		from     string
		admitted bool
	}{
		{"127.0.0.1:1", true}, {"127.0.0.1:2", true}, {"127.0.0.1:3", false},
		{"127.0.0.2:1", true}, {"127.0.0.3:1", false},
	} {
		conn, _, err := websocket.Dial(t.Context(), web.URL+"?from="+step.from, nil)
		if admitted := err == nil; admitted != step.admitted {
			t.Errorf("connection %d, from %s: %v", i+1, step.from, err)
		}
		if conn != nil {
			t.Cleanup(func() { _ = conn.CloseNow() })
		}
	}
}

func TestConnectionsThatSayNothingCountToo(t *testing.T) {
	limited := &perip.Quota{Most: 10, MostPerIP: 2}
	listener := quotaListener{Listener: must(net.Listen("tcp", "127.0.0.1:0")), quota: limited}
	accepted := make(chan net.Conn)
	go func() {
		defer close(accepted)
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			accepted <- conn
		}
	}()
	dial := func() net.Conn {
		conn := must(net.Dial("tcp", listener.Addr().String()))
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	admit := func() net.Conn {
		dial()
		return <-accepted
	}

	first, second := admit(), admit()
	if n, err := io.Copy(io.Discard, dial()); n > 0 || err != nil {
		t.Errorf("the third got %d bytes, and %v", n, err)
	}
	first.Close()
	first.Close() // counts once
	third := admit()
	loopback := netip.MustParseAddr("127.0.0.1")
	if _, ok := limited.Take(loopback); ok {
		t.Error("fewer than 2 connections are counted")
	}
	second.Close()
	third.Close()
	listener.Close()
	_, one := limited.Take(loopback)
	_, two := limited.Take(loopback)
	if _, more := <-accepted; more || !one || !two {
		t.Errorf("left over: a connection %v; free places %v, %v", more, one, two)
	}
}
