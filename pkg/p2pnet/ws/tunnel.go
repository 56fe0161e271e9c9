//go:build !js

package ws

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
)

const maxProxyAnswer = 64 << 10

// A tunneler sends requests through an HTTP proxy by CONNECT, as RFC 6455 (4.1) asks. For ws://,
// net/http would hand the proxy the request itself, from which Squid and others remove the upgrade.
type tunneler struct {
	tls      *tls.Config
	proxyFor func(*http.Request) (*url.URL, error)
}

func (t tunneler) RoundTrip(r *http.Request) (*http.Response, error) {
	proxy, err := t.proxyFor(r)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{TLSClientConfig: t.tls, DisableKeepAlives: true}
	if proxy != nil && (proxy.Scheme == "http" || proxy.Scheme == "https") {
		// The transport's own context would let the attempt outlive the request.
		transport.DialContext = func(_ context.Context, _, target string) (net.Conn, error) {
			conn, err := t.open(r.Context(), proxy, target)
			if err != nil {
				return nil, fmt.Errorf("through the proxy %s: %w", proxy.Host, err)
			}
			return conn, nil
		}
	} else {
		transport.Proxy = http.ProxyURL(proxy) // none, or SOCKS, which is a tunnel already
	}
	return transport.RoundTrip(r)
}

func (t tunneler) open(ctx context.Context, proxy *url.URL, target string) (net.Conn, error) {
	address := net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), proxy.Scheme)) // a scheme names its usual port
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	tunnel := conn
	if proxy.Scheme == "https" {
		config := cmp.Or(t.tls, &tls.Config{}).Clone()
		config.ServerName = proxy.Hostname()
		tunnel = tls.Client(conn, config)
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err = askForTunnel(tunnel, proxy.User, target)
	if !stop() {
		return nil, ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return tunnel, nil
}

func askForTunnel(conn net.Conn, user *url.Userinfo, target string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	// The buffer takes nothing from the tunnel, since a host never speaks first.
	answer, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxProxyAnswer)), request) //nolint:bodyclose // the body is the tunnel
	if err != nil || answer.StatusCode/100 == 2 {
		return err
	}
	reason := "it could not connect"
	switch answer.StatusCode {
	case http.StatusForbidden, http.StatusMethodNotAllowed:
		reason = "it allows no tunnel to " + target + ", and many allow only port 443"
	case http.StatusProxyAuthRequired:
		reason = "it wants the right name and password, as in http://NAME:PASSWORD@PROXY"
	}
	return fmt.Errorf("%d %s: %s", answer.StatusCode, http.StatusText(answer.StatusCode), reason)
}
