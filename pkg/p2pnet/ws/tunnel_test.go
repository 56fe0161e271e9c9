//go:build !js

package ws

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
)

func dialThrough(ctx context.Context, proxy, target string, config *tls.Config) error {
	client := &http.Client{Transport: tunneler{config, http.ProxyURL(must(url.Parse(proxy)))}}
	conn, _, err := websocket.Dial(ctx, target, &websocket.DialOptions{HTTPClient: client})
	if err != nil {
		return err
	}
	return conn.CloseNow()
}

// tunnelProxy wants the name ada, and the password "a b".
func tunnelProxy(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect || r.Header.Get("Proxy-Authorization") != "Basic YWRhOmEgYg==" {
		w.WriteHeader(http.StatusProxyAuthRequired)
		return
	}
	far := must(net.Dial("tcp", r.Host))
	near, _, _ := http.NewResponseController(w).Hijack()
	_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(far, near); far.Close() }()
	_, _ = io.Copy(near, far)
	near.Close()
}

func TestEveryKindOfURLPassesEveryKindOfProxy(t *testing.T) {
	plain, secure := httptest.NewServer(http.HandlerFunc(tunnelProxy)), httptest.NewTLSServer(http.HandlerFunc(tunnelProxy))
	defer plain.Close()
	defer secure.Close()
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AddCert(secure.Certificate())
	for _, serverTLS := range []*tls.Config{nil, {Certificates: secure.TLS.Certificates}} {
		server := must(Listen("127.0.0.1:0", Config{TLS: serverTLS}))
		t.Cleanup(func() { server.Close() })
		for _, proxy := range []string{plain.URL, secure.URL} {
			target := server.LocalAddr().String()
			if err := dialThrough(t.Context(), strings.Replace(proxy, "//", "//ada:a%20b@", 1), target, config); err != nil {
				t.Errorf("%s through %s: %v", target, proxy, err)
			}
			err := dialThrough(t.Context(), strings.Replace(proxy, "//", "//ada:secret@", 1), target, config)
			if err == nil || !strings.Contains(err.Error(), "407") || strings.Contains(err.Error(), "secret") {
				t.Errorf("%s through %s, with a wrong password: %v", target, proxy, err)
			}
		}
	}
}

func TestSilentProxyIsLeftWhenTheContextEnds(t *testing.T) {
	proxy := must(net.Listen("tcp", "127.0.0.1:0"))
	defer proxy.Close()
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error)
	go func() {
		result <- dialThrough(ctx, "http://"+proxy.Addr().String(), "ws://"+proxy.Addr().String(), nil)
	}()
	conn := must(proxy.Accept())
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	must(conn.Read(make([]byte, 1)))
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if _, err := io.Copy(io.Discard, conn); err != nil {
		t.Errorf("the connection was not closed: %v", err)
	}
}
