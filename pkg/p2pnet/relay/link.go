package relay

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/addon"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
)

const (
	refreshInterval = 2 * time.Second // also holds the router's mapping open
	retryInterval   = 250 * time.Millisecond
	maxUnanswered   = 20 // counted in tries, not time, so that a suspended process does not take its pause for the relay's silence
)

// A link holds one port on one relay for a session. It registers until it is
// closed, so it outlasts a restart of the relay and a change of its own address.
type link struct {
	session *p2pnet.Session
	server  *net.UDPAddr
	id      leaseID
	control net.PacketConn
	data    *transport

	heard      atomic.Bool   // the relay has sent something
	settled    chan struct{} // closed at the first lease, refusal or time-out
	settleOnce sync.Once
	closeOnce  sync.Once

	mu       sync.Mutex
	held     credential // proves our registrations
	forHeirs credential // zero until the relay or the host has given one
	current  status
}

type status struct {
	public netip.AddrPort // the port that is, or was last, lent
	seen   netip.AddrPort
	err    error // why it is not held now
}

// newLeaseID draws an id, or derives it from a seed. Each relay gets another, since whoever knows the id can move the port.
func newLeaseID(seed string, server netip.AddrPort) (id leaseID) {
	mac := hmac.New(sha256.New, []byte(cmp.Or(seed, rand.Text())))
	mac.Write([]byte("p2pnet relay id " + server.String()))
	copy(id[:], mac.Sum(nil))
	return id
}

func dial(s *p2pnet.Session, server netip.AddrPort, id leaseID, from instance, held credential) *link {
	l := &link{session: s, server: net.UDPAddrFromAddrPort(server), id: id, settled: make(chan struct{})}
	l.use(held)
	l.control = s.SideConn(l.accepts(false))
	l.data = &transport{PacketConn: s.SideConn(l.accepts(true)), link: l, visitors: make(map[netip.AddrPort]*visitorAddr)}
	go guard.Serve(s, (&registrar{link: l, instance: from}).run)
	return l
}

func (l *link) accepts(data bool) func([]byte) bool {
	return func(datagram []byte) bool {
		k, id, _, ok := parseHeader(datagram)
		return ok && id == l.id && k.isData() == data
	}
}

func (l *link) serverAddr() netip.AddrPort { return sock.AddrOf(l.server).Key.IP }

func (l *link) isServer(addr net.Addr) bool { return sock.AddrOf(addr).Key.IP == l.serverAddr() }

func (l *link) status() status {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.current
}

// use takes a credential from the host or from the relay. It never replaces the token itself.
func (l *link) use(c credential) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held == (credential{}) || l.held.scope.delegated() {
		l.held = c
	}
	if c.scope.delegated() {
		l.forHeirs = c
	}
}

func (l *link) credentials() (held, forHeirs credential) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.held, l.forHeirs
}

// close gives the port back. If that datagram is lost, the port expires.
func (l *link) close() {
	l.closeOnce.Do(func() {
		_, _ = l.control.WriteTo(appendHeader(nil, kindRelease, l.id), l.server)
		_ = l.control.Close()
		_ = l.data.PacketConn.Close()
	})
}

// A registrar is the goroutine that keeps a link registered.
type registrar struct {
	*link
	instance   instance
	nonce      nonce
	due        time.Time // of the next registration
	unanswered int
	hurried    time.Time
	place      *addon.Place // in the session's code; nil before the first lease
}

func (r *registrar) run() {
	defer r.stop()
	var buffer [sock.MaxDatagram]byte
	for {
		if now := time.Now(); !now.Before(r.due) {
			r.register(now)
		}
		_ = r.control.SetReadDeadline(r.due) // if closed, the read says so
		n, from, err := r.control.ReadFrom(buffer[:])
		switch {
		case err == nil && r.isServer(from):
			r.heard.Store(true)
			r.handle(buffer[:n], time.Now())
		case err != nil && !errors.Is(err, os.ErrDeadlineExceeded):
			return
		}
	}
}

func (r *registrar) stop() {
	if r.place != nil {
		r.place.Withdraw()
	}
	r.fail(p2pnet.ErrClosed)
}

func (r *registrar) register(now time.Time) {
	r.due = now.Add(retryInterval)
	r.unanswered++
	if r.unanswered > maxUnanswered {
		r.due = now.Add(refreshInterval)
		r.fail(p2pnet.ErrNoAnswer)
	}
	held, _ := r.credentials()
	request := registration{
		id: r.id, hosting: r.session.IsHost(), nonce: r.nonce, port: r.status().public.Port(), scope: held.scope,
		instance: r.instance,
	}
	_, _ = r.control.WriteTo(request.append(nil, held.key), r.server) // sent again if it fails
}

func (r *registrar) handle(datagram []byte, now time.Time) {
	switch k, _, body, _ := parseHeader(datagram); {
	case k == kindNonce && len(body) == len(nonce{}):
		r.nonce = nonce(body)
		r.hurry(now)
	case k == kindUnknown && r.unanswered == 0 && r.status().err == nil:
		r.due = now // the relay restarted, or our address changed
	case k == kindRefused && len(body) > 0 && refusal(body[0]) == refusedVersion && r.instance != (instance{}) && r.place != nil:
		r.instance, r.due = instance{}, now // an older relay has taken the place of the one that lent the port
	case k == kindRefused && len(body) > 0:
		r.onAnswered(now)
		r.fail(refusal(body[0]).err())
	case k == kindLeased:
		if answer, ok := parseLeased(body); ok {
			r.onAnswered(now)
			r.accept(answer)
		}
	}
}

// hurry registers again at once, but only once in a retryInterval: a relay that
// rejected every nonce would otherwise cause a flood of registrations.
func (r *registrar) hurry(now time.Time) {
	if now.Sub(r.hurried) >= retryInterval {
		r.hurried, r.due = now, now
	}
}

func (r *registrar) onAnswered(now time.Time) {
	r.unanswered, r.due = 0, now.Add(refreshInterval)
}

func (r *registrar) accept(answer leased) {
	held, _ := r.credentials()
	for _, k := range []key{held.key, tokenKey("")} { // a relay without a token uses the second
		if renewed, ok := k.open(answer.sealed); ok {
			r.use(renewed)
			break
		}
	}
	if answer.public.Addr().IsUnspecified() {
		answer.public = netip.AddrPortFrom(r.serverAddr().Addr(), answer.public.Port())
	}
	before := r.status()
	if before.public != answer.public {
		if err := r.advertise(answer.public); err != nil {
			r.fail(err)
			r.close()
			return
		}
	}
	if before.public != answer.public || before.err != nil {
		r.session.Logger().Info("relay port held", "address", answer.public)
	}
	r.publish(status{public: answer.public, seen: answer.seen})
}

func (r *registrar) advertise(public netip.AddrPort) error {
	if r.place != nil {
		r.place.Set(public)
		return nil
	}
	if err := r.session.AddTransport(r.data); err != nil {
		return err
	}
	r.place = new(addon.Advertise(r.session, public))
	return nil
}

func (r *registrar) fail(cause error) {
	now := r.status()
	if errors.Is(now.err, cause) {
		return
	}
	now.err = fmt.Errorf("relay %v: %w", r.serverAddr(), cause)
	// Register returns the error of a first registration, or gets around it.
	if held, _ := r.credentials(); !errors.Is(cause, p2pnet.ErrClosed) && (r.place != nil || held.scope.delegated()) {
		r.session.Logger().Warn("no relay port", "error", now.err)
	}
	r.publish(now)
}

func (r *registrar) publish(now status) {
	r.mu.Lock()
	r.current = now
	r.mu.Unlock()
	r.settleOnce.Do(func() { close(r.settled) })
}
