package main

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"flag"
	"io"
	"math/big"
	"net"
	"net/netip"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/xtaci/kcp-go/v5"
)

// A transport dials to, or accepts one connection if to is nil.
var transports = map[string]func(sock *net.UDPConn, to *net.UDPAddr) io.ReadWriter{
	"udp": openUDP, "kcp": openKCP, "quic": openQUIC,
}

// bare is plain UDP to the first peer that sends. It resends nothing, so it needs a lossless link.
type bare struct {
	sock *net.UDPConn
	peer netip.AddrPort
}

func (b *bare) Write(p []byte) (int, error) { return b.sock.WriteToUDPAddrPort(p, b.peer) }

func (b *bare) Read(p []byte) (int, error) {
	n, from, err := b.sock.ReadFromUDPAddrPort(p)
	if !b.peer.IsValid() {
		b.peer = from
	}
	return n, err
}

func openUDP(sock *net.UDPConn, to *net.UDPAddr) io.ReadWriter {
	if to == nil {
		return &bare{sock: sock}
	}
	return &bare{sock, netip.MustParseAddrPort(to.String())}
}

var (
	data       = flag.Int("data", 0, "kcp: FEC data shards")
	parity     = flag.Int("parity", 0, "kcp: FEC parity shards")
	dup        = flag.Int("dup", 0, "kcp: extra copies of each packet")
	window     = flag.Int("window", 1024, "kcp: send window in segments")
	lazyAck    = flag.Bool("lazyack", false, "kcp: ack-no-delay off")
	writeDelay = flag.Bool("writedelay", false, "kcp: write delay on")
	stream     = flag.Bool("stream", false, "kcp: stream mode, which drops message boundaries")
)

func openKCP(sock *net.UDPConn, to *net.UDPAddr) io.ReadWriter {
	block := must(kcp.NewAESGCMCrypt(make([]byte, 16)))
	var s *kcp.UDPSession
	if to == nil {
		s = must(must(kcp.ServeConn(block, *data, *parity, sock)).AcceptKCP())
	} else {
		s = must(kcp.NewConn2(to, block, *data, *parity, sock))
	}
	s.SetNoDelay(1, 10, 2, 1)
	s.SetACKNoDelay(!*lazyAck)
	s.SetWriteDelay(*writeDelay)
	s.SetWindowSize(*window, 4096)
	s.SetStreamMode(*stream) //nolint:staticcheck // deprecated, but kcp-go's fastest setting for bulk data
	s.SetDUP(*dup)
	return s
}

func openQUIC(sock *net.UDPConn, to *net.UDPAddr) io.ReadWriter {
	ctx := context.Background()
	cfg := &quic.Config{
		HandshakeIdleTimeout:           20 * time.Second,
		InitialPacketSize:              1400, // as ENet and KCP
		DisablePathMTUDiscovery:        true, // its probes would count as traffic
		InitialStreamReceiveWindow:     4 << 20,
		InitialConnectionReceiveWindow: 6 << 20,
	}
	secure := &tls.Config{NextProtos: []string{"peers"}}
	if to != nil {
		secure.InsecureSkipVerify = true // our own throwaway server on loopback
		return must(must(quic.Dial(ctx, sock, to, secure, cfg)).OpenStreamSync(ctx))
	}
	public, private, err := ed25519.GenerateKey(nil)
	check(err)
	self := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour)}
	der := must(x509.CreateCertificate(rand.Reader, self, self, public, private))
	secure.Certificates = []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}
	return must(must(must(quic.Listen(sock, secure, cfg)).Accept(ctx)).AcceptStream(ctx))
}
