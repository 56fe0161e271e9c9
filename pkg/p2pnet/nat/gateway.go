package nat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	gatewayPort = 5351
	firstResend = 250 * time.Millisecond // and twice as long each time

	// A router that is known to answer gets longer, since changing its firewall can be slow.
	queryTimeout  = 1500 * time.Millisecond
	changeTimeout = 5 * time.Second

	// requestInterval is well under half the lifetime, since a router that reloads its firewall may lose mappings and keep its epoch.
	requestInterval = 2 * time.Minute
)

var (
	// errOtherVersion is what a router with only NAT-PMP says to PCP, and the other way around.
	errOtherVersion = fmt.Errorf("%w in this version of the protocol", p2pnet.ErrNoAnswer)
	// errStray marks a datagram that does not answer the request.
	errStray = errors.New("not the answer")
)

// An unaskedError says why no request reached the router.
type unaskedError struct{ cause error }

func (e *unaskedError) Error() string { return "cannot ask the default gateway: " + e.cause.Error() }
func (e *unaskedError) Unwrap() error { return p2pnet.ErrNoAnswer }

// A gatewayProtocol is NAT-PMP or its successor, PCP. Both go to one UDP port of the default gateway.
type gatewayProtocol interface {
	method() Method
	// query changes nothing. Its answer has the epoch, and perhaps the public IP.
	query(ctx context.Context, conn net.Conn) (grant, error)
	// request makes or extends the mapping. wanted may have no IP.
	request(ctx context.Context, conn net.Conn, wanted netip.AddrPort) (grant, error)
	remove(ctx context.Context, conn net.Conn) error
}

// A grant is a router's answer.
type grant struct {
	epoch    uint32
	public   netip.AddrPort
	lifetime time.Duration // of the mapping or, with an error, of that error
}

// A gatewayMapper keeps a mapping by NAT-PMP or PCP.
type gatewayMapper struct {
	home     home
	protocol gatewayProtocol

	router, client netip.Addr
	public         netip.AddrPort // as last granted, or else the port to ask for
	epoch          epoch
	due            time.Time   // of the next request; zero unless the mapping is believed to stand
	announced      atomic.Bool // since the last request
}

func (m *gatewayMapper) method() Method { return m.protocol.method() }

func (m *gatewayMapper) renew(ctx context.Context) (lease, error) {
	if m.due.IsZero() { // after a failure, this machine may be on another network
		router, err := m.home.router()
		if err != nil {
			return lease{}, &unaskedError{err}
		}
		m.router = router
	}
	due := m.due
	m.due = time.Time{}
	conn, err := m.home.dial(netip.AddrPortFrom(m.router, gatewayPort))
	if err != nil {
		return lease{}, &unaskedError{err}
	}
	defer conn.Close()
	announced := m.announced.Swap(false)
	if announced || !time.Now().Before(due) || !m.stands(ctx, conn) {
		granted, err := m.protocol.request(ctx, conn, m.public)
		if err != nil {
			return lease{again: min(granted.lifetime, mappingLifetime/2)}, err
		}
		if granted.public.Port() == 0 || granted.lifetime == 0 {
			return lease{}, errors.New("the router granted no port")
		}
		m.client, m.public, m.epoch = localIP(conn), granted.public, epoch{granted.epoch, time.Now()}
		due = time.Now().Add(min(granted.lifetime/2, requestInterval))
	}
	m.due = due
	return lease{public: m.public, again: max(min(time.Until(due), checkInterval), time.Second)}, nil
}

// stands reports whether nothing has happened that would lose the mapping.
func (m *gatewayMapper) stands(ctx context.Context, conn net.Conn) bool {
	answer, err := m.protocol.query(ctx, conn)
	before := m.epoch
	m.epoch = epoch{answer.epoch, time.Now()}
	return err == nil && m.epoch.follows(before) && localIP(conn) == m.client &&
		cmp.Or(answer.public.Addr(), m.public.Addr()) == m.public.Addr()
}

func (m *gatewayMapper) remove(ctx context.Context) error {
	conn, err := m.home.dial(netip.AddrPortFrom(m.router, gatewayPort))
	if err != nil {
		return err
	}
	defer conn.Close()
	return m.protocol.remove(ctx, conn)
}

// exchange repeats a request until parse accepts an answer, or finds a refusal in it.
func exchange(ctx context.Context, conn net.Conn, request []byte, timeout time.Duration, parse func([]byte) (grant, error)) (grant, error) {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	buffer := make([]byte, pcpMaxSize)
	end := time.Now().Add(timeout)
	for wait := firstResend; time.Now().Before(end) && ctx.Err() == nil; wait *= 2 {
		if _, err := conn.Write(request); err != nil {
			return grant{}, cmp.Or(ctx.Err(), error(&unaskedError{err}))
		}
		_ = conn.SetReadDeadline(time.Now().Add(min(wait, time.Until(end)))) // if closed, the read says so
		for {
			n, err := conn.Read(buffer)
			if errors.Is(err, os.ErrDeadlineExceeded) {
				break
			} else if err != nil { // the router's port is closed
				return grant{}, cmp.Or(ctx.Err(), p2pnet.ErrNoAnswer)
			}
			if answer, err := parse(buffer[:n]); !errors.Is(err, errStray) {
				return answer, err
			}
		}
	}
	return grant{}, cmp.Or(ctx.Err(), p2pnet.ErrNoAnswer)
}

func refusal(code int, reasons map[int]string) error {
	return fmt.Errorf("the router refused with error %d: %s", code, cmp.Or(reasons[code], "it gives no reason"))
}
