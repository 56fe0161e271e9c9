//go:build !js

package ws

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/coder/websocket"
)

func dial(ctx context.Context, target string, config Config) (socket, error) {
	client := &http.Client{Transport: tunneler{tls: config.TLS, proxyFor: http.ProxyFromEnvironment}}
	conn, _, err := websocket.Dial(ctx, target, &websocket.DialOptions{Subprotocols: []string{subprotocol}, HTTPClient: client}) //nolint:bodyclose // the library closes it
	if err != nil {
		return nil, cause(err)
	}
	if conn.Subprotocol() != subprotocol {
		_ = conn.CloseNow()
		return nil, errNotAHost
	}
	return newTCPSocket(conn), nil
}

// cause leaves out the layers that only repeat the URL.
func cause(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err
	}
	return err
}
