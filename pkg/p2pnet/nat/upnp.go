package nat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/huin/goupnp/soap"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	upnpTimeout = 10 * time.Second
	upnpTries   = 5
)

// The errors that another request may get around.
const (
	upnpInvalidArguments = 402 // some routers' answer to any lifetime
	upnpActionFailed     = 501
	upnpNotAuthorized    = 606
	upnpNoSuchEntry      = 714
	upnpPortTaken        = 718
	upnpOnlyPermanent    = 725
	upnpPortReserved     = 729 // by a forward that was set up by hand, or by another protocol
)

type upnpError struct {
	code int
	text string
}

func (e *upnpError) Error() string {
	return fmt.Sprintf("the router refused with error %d %.80q", e.code, e.text)
}

// upnpCode is 0 unless err is a router's refusal.
func upnpCode(err error) int {
	if refused, ok := errors.AsType[*upnpError](err); ok {
		return refused.code
	}
	return 0
}

// The arguments of the calls. Their order counts.
type (
	upnpKey   struct{ NewRemoteHost, NewExternalPort, NewProtocol string }
	upnpEntry struct {
		NewRemoteHost, NewExternalPort, NewProtocol, NewInternalPort, NewInternalClient string
		NewEnabled, NewPortMappingDescription, NewLeaseDuration                         string
	}
)

type upnpMapper struct {
	session *p2pnet.Session
	home    home
	service upnpService

	private, external uint16
	lifetime          time.Duration // 0 on a router that has only permanent mappings
	added             time.Time     // zero before the first mapping
}

func newUPnP(s *p2pnet.Session, h home, service upnpService, port uint16) *upnpMapper {
	return &upnpMapper{session: s, home: h, service: service, private: port, external: port, lifetime: mappingLifetime}
}

func (*upnpMapper) method() Method { return MethodUPnP }

func (m *upnpMapper) renew(ctx context.Context) (lease, error) {
	l, err := m.ensure(ctx)
	if err == nil || m.added.IsZero() {
		return l, err
	}
	// A router that has restarted often takes calls at another port.
	failed := m.service
	for _, service := range findUPnP(ctx, m.session, m.home).services {
		if service.control.String() == failed.control.String() {
			continue
		}
		m.service = service
		if l, err := m.ensure(ctx); err == nil {
			return l, nil
		}
	}
	m.service = failed
	return lease{}, err
}

// ensure adds the mapping unless the router has it, with half of its lifetime to go.
func (m *upnpMapper) ensure(ctx context.Context) (lease, error) {
	ctx, cancel := context.WithTimeout(ctx, upnpTimeout)
	defer cancel()
	var outside struct{ NewExternalIPAddress string }
	if err := m.call(ctx, "GetExternalIPAddress", nil, &outside); err != nil {
		return lease{}, err
	}
	ip, _ := netip.ParseAddr(strings.TrimSpace(outside.NewExternalIPAddress)) // empty while the router is offline
	if err := checkPublic(ip); err != nil {
		return lease{}, err
	}
	client, err := m.client()
	if err != nil {
		return lease{}, err
	}
	ours, left, err := m.lookUp(ctx, client)
	unknown := err != nil && upnpCode(err) != upnpNoSuchEntry // not every router has that call
	// Our own clock stands still while this machine sleeps, so the router's count matters too.
	if !ours || time.Since(m.added) >= mappingLifetime/2 || left > 0 && left <= 2*checkInterval {
		if err := m.add(ctx, client, ours || unknown && !m.added.IsZero()); err != nil {
			return lease{}, err
		}
	}
	return lease{public: netip.AddrPortFrom(ip, m.external), again: checkInterval}, nil
}

// client returns this machine's address, as the router knows it.
func (m *upnpMapper) client() (netip.Addr, error) {
	router, err := netip.ParseAddr(m.service.control.Hostname())
	if err != nil { // it goes by a name
		if router, err = m.home.router(); err != nil {
			return netip.Addr{}, err
		}
	}
	return sourceFor(m.home, router)
}

// lookUp reports whether the external port leads here, and for how much longer; that is 0 if the router does not say.
func (m *upnpMapper) lookUp(ctx context.Context, client netip.Addr) (ours bool, left time.Duration, err error) {
	var entry upnpEntry
	if err := m.call(ctx, "GetSpecificPortMappingEntry", m.key(), &entry); err != nil {
		return false, 0, err
	}
	seconds, _ := strconv.ParseUint(strings.TrimSpace(entry.NewLeaseDuration), 10, 32)
	ours = strings.TrimSpace(entry.NewInternalClient) == client.String() && strings.TrimSpace(entry.NewInternalPort) == decimal(m.private)
	return ours, time.Duration(seconds) * time.Second, nil
}

// add makes the mapping, at another port if need be. exists says that the router has it already, as far as we can tell.
func (m *upnpMapper) add(ctx context.Context, client netip.Addr, exists bool) (err error) {
	external, lifetime, first := m.external, m.lifetime, m.added.IsZero()
	for range upnpTries {
		entry := upnpEntry{"", decimal(external), "UDP", decimal(m.private), client.String(), "1", "p2pnet", strconv.Itoa(int(lifetime.Seconds()))}
		if err = m.call(ctx, "AddPortMapping", &entry, nil); err == nil {
			m.external, m.lifetime, m.added = external, lifetime, time.Now()
			return nil
		}
		code := upnpCode(err)
		taken := code == upnpPortTaken || code == upnpPortReserved
		switch {
		case taken && exists: // some routers count our own mapping as a conflict
			_, exists = m.remove(ctx), false
		case taken, first && (code == upnpActionFailed || code == upnpNotAuthorized):
			// The two vague errors may be about this port, but are no reason to change a code that players have.
			// Hosts behind one router differ in their address or port, so each tries ports of its own.
			external = uint16(20000 + crc32.ChecksumIEEE(fmt.Appendln(nil, client, m.private, external, time.Now().Unix()))%40000)
		case lifetime != 0 && (code == upnpOnlyPermanent || code == upnpInvalidArguments):
			lifetime = 0
		default:
			return err
		}
	}
	return fmt.Errorf("%w, on the last of %d tries", err, upnpTries)
}

func (m *upnpMapper) remove(ctx context.Context) error {
	return m.call(ctx, "DeletePortMapping", m.key(), nil)
}

func (m *upnpMapper) key() *upnpKey { return &upnpKey{"", decimal(m.external), "UDP"} }

func decimal(port uint16) string { return strconv.Itoa(int(port)) }

// call takes pointers to structs of strings, or nil.
func (m *upnpMapper) call(ctx context.Context, action string, in, out any) error {
	client := soap.NewSOAPClient(m.service.control)
	client.HTTPClient.Transport = asUTF8{m.home}
	err := client.PerformActionCtx(ctx, m.service.kind, action, in, out)
	if fault, ok := errors.AsType[*soap.SOAPFaultError](err); ok {
		refused := fault.Detail.UPnPError
		return &upnpError{refused.Errorcode, cmp.Or(refused.ErrorDescription, fault.FaultString)}
	}
	return err
}
