package nat

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/huin/goupnp"
	igd "github.com/huin/goupnp/dcps/internetgateway2"
	"github.com/huin/goupnp/soap"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
)

const (
	upnpPortTaken     = 718
	upnpOnlyPermanent = 725
	upnpTries         = 5
)

// A upnpService is any of the three kinds of WAN connection, which share these calls.
type upnpService interface {
	GetServiceClient() *goupnp.ServiceClient
	GetExternalIPAddressCtx(ctx context.Context) (string, error)
	AddPortMappingCtx(ctx context.Context, remote string, external uint16, protocol string,
		internal uint16, client string, enabled bool, description string, seconds uint32) error
	DeletePortMappingCtx(ctx context.Context, remote string, external uint16, protocol string) error
}

// searchUPnP looks for every kind of service at once, which takes 2 s.
func searchUPnP(ctx context.Context, s *p2pnet.Session) []upnpService {
	var kinds [3][]upnpService
	var searching sync.WaitGroup
	search := func(f func()) { searching.Go(func() { guard.Serve(s, f) }) }
	search(func() { kinds[0] = services(igd.NewWANIPConnection2ClientsCtx(ctx)) })
	search(func() { kinds[1] = services(igd.NewWANIPConnection1ClientsCtx(ctx)) })
	search(func() { kinds[2] = services(igd.NewWANPPPConnection1ClientsCtx(ctx)) })
	searching.Wait()
	return slices.Concat(kinds[:]...)
}

// findUPnP leaves out other devices if the default router is among those that answer.
func findUPnP(ctx context.Context, s *p2pnet.Session, router netip.Addr, local netip.AddrPort) []mapper {
	found := searchUPnP(ctx, s)
	if len(found) == 0 && ctx.Err() == nil { // Wi-Fi loses multicast, and routers can be slow
		found = searchUPnP(ctx, s)
	}
	isRouter := func(service upnpService) bool {
		return service.GetServiceClient().Location.Hostname() == router.String()
	}
	hasRouter := slices.ContainsFunc(found, isRouter)
	var mappers []mapper
	for _, service := range found {
		if hasRouter && !isRouter(service) {
			continue
		}
		client := local.Addr().String()
		if local.Addr().IsUnspecified() {
			client = service.GetServiceClient().LocalAddr().String()
		}
		mappers = append(mappers, &upnpMapper{
			service: service, client: client, private: local.Port(), external: local.Port(), lifetime: mappingLifetime,
		})
	}
	return mappers
}

// services ignores the errors of a search: they mean that nothing usable was found.
func services[S upnpService](found []S, _ []error, _ error) []upnpService {
	all := make([]upnpService, len(found))
	for i, service := range found {
		all[i] = service
	}
	return all
}

type upnpMapper struct {
	service           upnpService
	client            string
	private, external uint16
	lifetime          time.Duration // 0 on a router that has only permanent mappings
}

func (*upnpMapper) method() Method { return MethodUPnP }

func (m *upnpMapper) renew(ctx context.Context) (netip.AddrPort, time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, routerTimeout)
	defer cancel()
	outside, err := m.service.GetExternalIPAddressCtx(ctx)
	if err != nil {
		return netip.AddrPort{}, 0, err
	}
	ip, _ := netip.ParseAddr(outside) // empty while the router is offline
	if err := checkPublic(ip); err != nil {
		return netip.AddrPort{}, 0, err
	}
	if err := m.add(ctx); err != nil {
		return netip.AddrPort{}, 0, err
	}
	return netip.AddrPortFrom(ip, m.external), mappingLifetime / 2, nil
}

func (m *upnpMapper) add(ctx context.Context) error {
	external := m.external
	for range upnpTries {
		err := m.service.AddPortMappingCtx(ctx, "", external, "UDP", m.private, m.client, true, "p2pnet", uint32(m.lifetime.Seconds()))
		if err == nil {
			m.external = external
			return nil
		}
		fault, ok := errors.AsType[*soap.SOAPFaultError](err)
		if !ok {
			return err
		}
		switch refusal := fault.Detail.UPnPError; refusal.Errorcode {
		case upnpPortTaken:
			// Hosts behind one router differ in their address or port, so each tries ports of its own.
			external = uint16(20000 + crc32.ChecksumIEEE(fmt.Appendln(nil, m.client, m.private, external, time.Now().Unix()))%40000)
		case upnpOnlyPermanent:
			m.lifetime = 0
		default:
			return fmt.Errorf("the router refused with error %d %q", refusal.Errorcode, refusal.ErrorDescription)
		}
	}
	return fmt.Errorf("the router refused %d ports in a row", upnpTries)
}

func (m *upnpMapper) remove(ctx context.Context) error {
	return m.service.DeletePortMappingCtx(ctx, "", m.external, "UDP")
}
