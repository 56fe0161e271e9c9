//go:build !steam

package steamclient

import (
	"context"
	"errors"
	"net"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

var errNotBuilt = problem.Hint(problem.Usage(errors.New("this build has no Steam support")),
	`build one with "go build -tags steam", or "make TAGS=steam"`)

type connection struct{}

// Close does nothing.
func (connection) Close() {}

// Listen fails.
func (connection) Listen(context.Context) (net.PacketConn, error) { return nil, errNotBuilt }

// Join fails.
func (connection) Join(context.Context, string, func(string) (*p2pnet.Session, error)) error {
	return errNotBuilt
}

func (connection) openLobby(context.Context, *p2pnet.Session) (string, error) { return "", errNotBuilt }
