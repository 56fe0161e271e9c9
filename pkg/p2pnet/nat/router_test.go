package nat

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

const description = `<root xmlns="urn:schemas-upnp-org:device-1-0"><device><friendlyName>NAME</friendlyName>
<deviceList><device><serviceList><service><serviceType>urn:schemas-upnp-org:service:WANIPConnection:1</serviceType>
<controlURL>/control</controlURL></service></serviceList></device></deviceList></device></root>`

// A fakeRouter is a home in memory, with a router at 10.0.1.254 that speaks one protocol.
type fakeRouter struct {
	network *netsim.Network
	speaks  Method

	// Set before the first request.
	document     []byte                         // the UPnP description
	prologue     string                         // of each SOAP answer
	refuse       func(port, seconds int) int    // a UPnP error code, or 0
	noLookUp     bool                           // it lacks GetSpecificPortMappingEntry
	selfConflict bool                           // it takes a renewal for a conflict
	blocked      func(from, to netip.Addr) bool // by this machine's firewall

	mu       sync.Mutex
	machine  netip.Addr
	outside  string
	offline  bool
	started  time.Time
	ahead    time.Duration // of this machine's clock
	httpPort int
	mappings map[int]forward // by external port
	changes  int
}

type forward struct {
	to      string
	nonce   string
	expires time.Time
}

var routerIP = netip.MustParseAddr("10.0.1.254")

func newFakeRouter(t *testing.T, speaks Method) *fakeRouter {
	r := &fakeRouter{
		network: netsim.NewNetwork(), speaks: speaks, document: []byte(description),
		refuse: func(int, int) int { return 0 }, blocked: func(_, _ netip.Addr) bool { return false },
		machine: netip.MustParseAddr("10.0.1.1"), outside: "203.0.113.10",
		started: time.Now().Add(-time.Hour), httpPort: 5000, mappings: map[int]forward{},
	}
	serve := func(address string, answer func(from netip.Addr, request []byte) []byte) {
		conn := listen(t, r.network, address)
		go func() {
			buffer := make([]byte, 1500)
			for {
				n, from, err := conn.ReadFrom(buffer)
				if err != nil {
					return
				}
				r.with(func() {
					if !r.offline {
						_, _ = conn.WriteTo(answer(addr(from.String()).Addr(), buffer[:n]), from)
					}
				})
			}
		}()
	}
	if speaks == MethodUPnP {
		serve(ssdpGroup.String(), r.answerSearch)
		serve("10.0.1.254:1900", r.answerSearch)
	} else if speaks != "" {
		serve("10.0.1.254:5351", r.answerGateway)
	}
	return r
}

func (r *fakeRouter) with(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func (r *fakeRouter) now() time.Time { return time.Now().Add(r.ahead) }

func (r *fakeRouter) restart(takes time.Duration) {
	r.with(func() { r.offline = true })
	time.Sleep(takes)
	r.with(func() { r.offline, r.started, r.mappings, r.httpPort = false, r.now(), map[int]forward{}, r.httpPort+1 })
}

func (r *fakeRouter) entry(external int) forward {
	if f := r.mappings[external]; f.expires.After(r.now()) {
		return f
	}
	return forward{}
}

// target returns where a public address leads, or "".
func (r *fakeRouter) target(public netip.AddrPort) (to string) {
	r.with(func() {
		if public.Addr().String() == r.outside {
			to = r.entry(int(public.Port())).to
		}
	})
	return to
}

// change serves NAT-PMP and PCP, and returns the external port, or 0 for another's nonce.
func (r *fakeRouter) change(to, nonce string, external int, seconds uint32) int {
	r.changes++
	for port := range r.mappings {
		if f := r.entry(port); f.to == to {
			if f.nonce != nonce {
				return 0
			}
			delete(r.mappings, port)
			external = port
		}
	}
	for r.entry(external).to != "" {
		external++
	}
	r.mappings[external] = forward{to, nonce, r.now().Add(time.Duration(seconds) * time.Second)}
	return max(external, 1)
}

func (r *fakeRouter) answerGateway(from netip.Addr, b []byte) []byte {
	be := binary.BigEndian
	epoch, outside := uint32(r.now().Sub(r.started)/time.Second), netip.MustParseAddr(r.outside)
	if r.speaks == MethodNATPMP {
		answer := be.AppendUint32([]byte{0, 128 + b[1], 0, 0}, epoch)
		switch {
		case b[0] != 0:
			answer[3] = 1
			return answer
		case b[1] == 0:
			return append(answer, outside.AsSlice()...)
		}
		external := r.change(fmt.Sprint(from, ":", be.Uint16(b[4:])), "", int(be.Uint16(b[6:])), be.Uint32(b[8:]))
		return append(be.AppendUint16(append(answer, b[4:6]...), uint16(external)), b[8:12]...)
	}
	answer := append(be.AppendUint32([]byte{2, 128 + b[1], 0, 0, 0, 0, 0, 0}, epoch), make([]byte, 12)...)
	switch {
	case b[0] != 2:
		answer[3] = 1
	case netip.AddrFrom16([16]byte(b[8:])) != netip.AddrFrom16(from.As16()):
		answer[3] = 12
	case b[1] == 1:
		external := r.change(fmt.Sprint(from, ":", be.Uint16(b[40:])), string(b[24:36]), int(be.Uint16(b[42:])), be.Uint32(b[4:]))
		if external == 0 {
			answer[3] = 2
		}
		copy(answer[4:8], b[4:8])
		ip := outside.As16()
		answer = append(be.AppendUint16(append(answer, b[24:42]...), uint16(external)), ip[:]...)
	}
	return answer
}

func (r *fakeRouter) answerSearch(netip.Addr, []byte) []byte {
	return fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nST: %s\r\nLocation: http://10.0.1.254:%d/root.xml\r\n", connectionServices[1], r.httpPort)
}

func (r *fakeRouter) RoundTrip(request *http.Request) (*http.Response, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.offline || request.URL.Port() != strconv.Itoa(r.httpPort) {
		return nil, syscall.ECONNREFUSED
	}
	w := httptest.NewRecorder()
	if request.Method == http.MethodGet {
		_, _ = w.Write(r.document)
		return w.Result(), nil
	}
	var envelope struct {
		Body struct {
			Call soapCall `xml:",any"`
		}
	}
	if err := xml.NewDecoder(request.Body).Decode(&envelope); err != nil {
		return nil, err
	}
	result, code := r.answerCall(envelope.Body.Call)
	result = "<Response>" + result + "</Response>"
	if code != 0 {
		w.WriteHeader(http.StatusInternalServerError)
		result = fmt.Sprintf("<s:Fault><detail><UPnPError><errorCode>%d</errorCode></UPnPError></detail></s:Fault>", code)
	}
	_, _ = io.WriteString(w, r.prologue+`<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>`+result+"</s:Body></s:Envelope>")
	return w.Result(), nil
}

type soapCall struct {
	XMLName                            xml.Name
	NewExternalPort, NewLeaseDuration  int
	NewInternalClient, NewInternalPort string
}

func (r *fakeRouter) answerCall(call soapCall) (result string, code int) {
	have, to := r.entry(call.NewExternalPort), call.NewInternalClient+":"+call.NewInternalPort
	switch call.XMLName.Local {
	case "GetExternalIPAddress":
		return "<NewExternalIPAddress>" + r.outside + "</NewExternalIPAddress>", 0
	case "GetSpecificPortMappingEntry":
		if r.noLookUp {
			return "", 401
		} else if have.to == "" {
			return "", 714
		}
		client, port, _ := strings.Cut(have.to, ":")
		return fmt.Sprintf("<NewInternalPort>%s</NewInternalPort><NewInternalClient>%s</NewInternalClient><NewLeaseDuration>%d</NewLeaseDuration>",
			port, client, have.expires.Sub(r.now())/time.Second), 0
	case "DeletePortMapping":
		delete(r.mappings, call.NewExternalPort)
		return "", 0
	}
	if have.to != "" && (have.to != to || r.selfConflict) {
		return "", 718
	}
	if code := r.refuse(call.NewExternalPort, call.NewLeaseDuration); code != 0 {
		return "", code
	}
	r.changes++
	r.mappings[call.NewExternalPort] = forward{to: to, expires: r.now().Add(time.Duration(cmp.Or(call.NewLeaseDuration, 1e9)) * time.Second)}
	return "", 0
}

func (*fakeRouter) router() (netip.Addr, error) { return routerIP, nil }

func (r *fakeRouter) dial(to netip.AddrPort) (conn net.Conn, err error) {
	r.with(func() {
		var c *netsim.Conn
		c, err = r.network.Listen(r.machine.String() + ":0")
		conn = connected{c, net.UDPAddrFromAddrPort(to)}
	})
	return conn, err
}

// searchPoints has a VPN's interface first.
func (r *fakeRouter) searchPoints() (points []searchPoint, _ error) {
	r.with(func() { points = []searchPoint{{addr: netip.MustParseAddr("10.8.0.2")}, {addr: r.machine}} })
	return points, nil
}

func (r *fakeRouter) listen(at searchPoint) (net.PacketConn, error) {
	conn, err := r.network.Listen(at.addr.String() + ":0")
	return firewalled{conn, func(to netip.Addr) bool { return r.blocked(at.addr, to) }}, err
}

func (r *fakeRouter) listenForAnnouncements() (net.PacketConn, error) {
	return r.network.Listen(announcementGroup.String())
}

type connected struct {
	*netsim.Conn
	to net.Addr
}

func (c connected) RemoteAddr() net.Addr        { return c.to }
func (c connected) Write(p []byte) (int, error) { return c.WriteTo(bytes.Clone(p), c.to) }

func (c connected) Read(p []byte) (int, error) {
	n, _, err := c.ReadFrom(p)
	return n, err
}

var errFirewall = errors.New("the firewall forbids it")

type firewalled struct {
	net.PacketConn
	blocks func(to netip.Addr) bool
}

func (c firewalled) WriteTo(p []byte, to net.Addr) (int, error) {
	if c.blocks(addr(to.String()).Addr()) {
		return 0, errFirewall
	}
	return c.PacketConn.WriteTo(p, to)
}
