package nat

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/guard"
)

const (
	ssdpTime   = 2 * time.Second
	ssdpCopies = 2 // Wi-Fi loses multicast
	maxDevices = 8
)

var ssdpGroup = netip.MustParseAddrPort("239.255.255.250:1900")

// searchSSDP returns where the routers' descriptions are, and what kept it from searching
// everywhere. Each interface has a search of its own, so that one that fails spoils no other.
func searchSSDP(ctx context.Context, s *p2pnet.Session, h home, router netip.Addr) (locations []*url.URL, obstacles []error) {
	points, err := h.searchPoints()
	if err != nil {
		obstacles = append(obstacles, err)
	}
	var source netip.Addr
	if router.IsValid() {
		source, _ = sourceFor(h, router) // the other protocols report that error
	}
	if source.IsValid() && !slices.ContainsFunc(points, func(p searchPoint) bool { return p.addr == source }) {
		points = append(points, searchPoint{addr: source})
	}

	found, errs := make([][]*url.URL, len(points)), make([]error, len(points))
	var searching sync.WaitGroup
	for i, at := range points {
		targets := []netip.AddrPort{ssdpGroup}
		if at.addr == source { // many routers also answer directly, where multicast is blocked
			targets = append(targets, netip.AddrPortFrom(router, ssdpGroup.Port()))
		}
		searching.Go(func() { guard.Serve(s, func() { found[i], errs[i] = searchFrom(ctx, h, at, targets, router) }) })
	}
	searching.Wait()
	for i, at := range points {
		for _, location := range found[i] {
			locations = addLocation(locations, location, router)
		}
		if errs[i] != nil {
			obstacles = append(obstacles, fmt.Errorf("cannot search from %v: %w", at.addr, errs[i]))
		}
	}
	return locations, obstacles
}

// addLocation leaves out other devices once the default router has answered.
func addLocation(locations []*url.URL, location *url.URL, router netip.Addr) []*url.URL {
	isOther := func(u *url.URL) bool { return u.Hostname() != router.String() }
	if !isOther(location) {
		locations = slices.DeleteFunc(locations, isOther)
	} else if len(locations) > 0 && !isOther(locations[0]) {
		return locations
	}
	if len(locations) == maxDevices || slices.ContainsFunc(locations, func(u *url.URL) bool { return u.String() == location.String() }) {
		return locations
	}
	return append(locations, location)
}

// searchFrom may return both answers and an error.
func searchFrom(ctx context.Context, h home, at searchPoint, targets []netip.AddrPort, router netip.Addr) (locations []*url.URL, failure error) {
	conn, err := h.listen(at)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	for _, target := range slices.Repeat(targets, ssdpCopies) {
		for _, kind := range connectionServices {
			request := fmt.Appendf(nil, "M-SEARCH * HTTP/1.1\r\nHOST: %v\r\nMAN: \"ssdp:discover\"\r\nMX: 1\r\nST: %s\r\n\r\n", target, kind)
			if _, err := conn.WriteTo(request, net.UDPAddrFromAddrPort(target)); err != nil {
				failure = err
			}
		}
	}
	_ = conn.SetReadDeadline(time.Now().Add(ssdpTime)) // if closed, the read says so
	buffer := make([]byte, 1<<16)
	for {
		n, _, err := conn.ReadFrom(buffer)
		if err != nil {
			return locations, failure
		}
		if location := parseSSDP(buffer[:n]); location != nil {
			locations = addLocation(locations, location, router)
		}
	}
}

// parseSSDP returns nil unless the datagram is a router's answer. Some lamps and televisions answer every search.
func parseSSDP(datagram []byte) *url.URL {
	// Some devices leave out the empty line at the end.
	answer, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(slices.Concat(datagram, []byte("\r\n\r\n")))), nil)
	if err != nil {
		return nil
	}
	defer answer.Body.Close()
	kind := answer.Header.Get("ST")
	location, err := answer.Location()
	if err != nil || answer.StatusCode != http.StatusOK || location.Scheme != "http" || location.Hostname() == "" ||
		serviceRank(kind) < 0 && !strings.Contains(kind, ":InternetGatewayDevice:") {
		return nil
	}
	return location
}
