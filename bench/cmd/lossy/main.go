//go:build linux

// Lossy is a protocol-blind UDP impairment proxy for IPv4 loopback.
//
// It prints its listening address, then one JSON line of counters on SIGTERM,
// SIGINT or after -life. SIGUSR1 zeroes the counters. Packets and bytes count
// what the endpoints sent, whether or not it was then dropped.
//
// Go's timers are only good to about 1 ms, so one thread sleeps in ppoll and
// delays start from the kernel's arrival stamp. late_us reports the timing error that remains.
package main

import (
	"bytes"
	"container/heap"
	"encoding/binary"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/netip"
	"os"
	"os/signal"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/p2pnet/p2pnet/bench/link"
)

const (
	maxClients = 1000
	maxHeld    = 256 << 20 // bytes waiting inside the proxy
)

type counters struct {
	Packets    int `json:"packets"`
	Bytes      int `json:"bytes"`
	WireBytes  int `json:"wire_bytes"`
	Lost       int `json:"lost"`
	Overflowed int `json:"overflowed"`
	Duplicated int `json:"duplicated"`
	ProxyDrops int `json:"proxy_drops"` // not asked for: the proxy fell short
}

// A path is one direction of one client.
type path struct {
	link  *link.Link
	fd    int
	to    unix.Sockaddr // nil on a connected socket
	count *counters
}

type packet struct {
	due  time.Duration
	seq  int
	via  *path
	data []byte
}

type schedule []packet

func (s schedule) Len() int      { return len(s) }
func (s schedule) Swap(i, j int) { s[i], s[j] = s[j], s[i] }
func (s schedule) Less(i, j int) bool {
	return s[i].due < s[j].due || s[i].due == s[j].due && s[i].seq < s[j].seq
}
func (s *schedule) Push(p any) { *s = append(*s, p.(packet)) }
func (s *schedule) Pop() any {
	last := len(*s) - 1
	p := (*s)[last]
	(*s)[last], *s = packet{}, (*s)[:last]
	return p
}

type proxy struct {
	upCfg, downCfg link.Config
	seed           uint64
	target         unix.Sockaddr
	start          time.Time

	fds       []unix.PollFd // listener, then one per client
	ups       map[netip.AddrPort]*path
	downs     []*path // downs[i] is fed by fds[i+1]
	waiting   schedule
	seq, held int
	buf, oob  []byte

	up, down counters
	late     [10_000]int // histogram in steps of 10 µs
	lateMax  time.Duration
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("lossy: ")
	var c link.Config
	listen := flag.String("listen", "127.0.0.1:0", "loopback address to listen on")
	target := flag.String("target", "", "loopback address to forward to")
	flag.DurationVar(&c.Delay, "delay", 0, "one-way delay")
	flag.DurationVar(&c.Jitter, "jitter", 0, "uniform ± jitter; keeps packet order")
	flag.Float64Var(&c.Loss, "loss", 0, "average loss each way, 0..1")
	lossUp := flag.Float64("loss-up", -1, "overrides -loss towards the target")
	lossDown := flag.Float64("loss-down", -1, "overrides -loss towards the client")
	flag.Float64Var(&c.Burst, "burst", 0, "lose runs of this mean number of packets")
	flag.DurationVar(&c.Outage, "outage", 0, "lose everything during outages of this mean length")
	flag.Float64Var(&c.Dup, "dup", 0, "share of packets duplicated, 0..1")
	flag.Float64Var(&c.Reorder, "reorder", 0, "share of packets held back, 0..1")
	flag.DurationVar(&c.ReorderBy, "reorder-by", 20*time.Millisecond, "how long they are held")
	flag.Float64Var(&c.Rate, "rate", 0, "bottleneck in bit/s, per client and direction")
	flag.DurationVar(&c.Queue, "queue", 100*time.Millisecond, "depth of the bottleneck's queue")
	seed := flag.Uint64("seed", 1, "random seed")
	life := flag.Duration("life", time.Hour, "exit after this long")
	flag.Parse()

	p := &proxy{upCfg: c, downCfg: c, seed: *seed, target: loopback("target", *target), start: time.Now(),
		ups: map[netip.AddrPort]*path{}, buf: make([]byte, 1<<16), oob: make([]byte, 128)}
	if *lossUp >= 0 {
		p.upCfg.Loss = *lossUp
	}
	if *lossDown >= 0 {
		p.downCfg.Loss = *lossDown
	}
	for _, v := range []float64{p.upCfg.Loss, p.downCfg.Loss, c.Dup, c.Reorder} {
		if !(v >= 0 && v <= 1) {
			log.Fatalf("probability %v is outside 0..1", v)
		}
	}
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, unix.SIGTERM, unix.SIGINT, unix.SIGUSR1)
	bound, err := unix.Getsockname(p.open(loopback("listen", *listen)))
	check(err)
	fmt.Println(addrPort(bound))

	runtime.LockOSThread()
	check(unix.Prctl(unix.PR_SET_TIMERSLACK, 1, 0, 0, 0))
	for running := true; running && time.Since(p.start) < *life; {
		select {
		case s := <-signals:
			running = s == unix.SIGUSR1
			if running {
				p.up, p.down, p.lateMax = counters{}, counters{}, 0
				clear(p.late[:])
			}
		default:
			p.step()
		}
	}
	p.report()
}

func (p *proxy) open(addr unix.Sockaddr) int {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK, 0)
	check(err)
	check(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, 4<<20))
	check(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, 4<<20))
	check(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TIMESTAMPNS_NEW, 1))
	check(unix.Bind(fd, addr))
	p.fds = append(p.fds, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
	return fd
}

// step sends what is due, sleeps until there is more to do, and reads.
func (p *proxy) step() {
	wait := 20 * time.Millisecond // bounds the reaction to a signal
	for len(p.waiting) > 0 {
		late := time.Since(p.start) - p.waiting[0].due
		if late < 0 {
			wait = min(wait, -late)
			break
		}
		k := heap.Pop(&p.waiting).(packet)
		p.held -= len(k.data)
		p.late[min(int(late.Microseconds()/10), len(p.late)-1)]++
		p.lateMax = max(p.lateMax, late)
		if err := unix.Sendto(k.via.fd, k.data, 0, k.via.to); err != nil && !errors.Is(err, unix.ECONNREFUSED) {
			k.via.count.ProxyDrops++
		}
	}
	timeout := unix.NsecToTimespec(int64(wait))
	_, err := unix.Ppoll(p.fds, &timeout, nil)
	if errors.Is(err, unix.EINTR) {
		return
	}
	check(err)
	for i, f := range p.fds {
		for n := 0; f.Revents != 0 && n < 32 && p.read(i); n++ {
		}
	}
}

func (p *proxy) read(i int) bool {
	n, oobn, _, from, err := unix.Recvmsg(int(p.fds[i].Fd), p.buf, p.oob, 0)
	if err != nil {
		return false
	}
	now := time.Now()
	arrived := now.Sub(p.start)
	if _, ts, _, err := unix.ParseOneSocketControlMessage(p.oob[:max(oobn, unix.SizeofCmsghdr)]); oobn > 0 && err == nil && len(ts) >= 16 {
		stamp := time.Unix(int64(binary.NativeEndian.Uint64(ts)), int64(binary.NativeEndian.Uint64(ts[8:])))
		if age := now.Sub(stamp); age > 0 && age < time.Second { // any other age means that the wall clock jumped
			arrived -= age
		}
	}
	var via *path
	if i > 0 {
		via = p.downs[i-1]
	} else {
		via = p.client(from)
	}
	if via == nil {
		p.up.ProxyDrops++
		return true
	}
	c := via.count
	c.Packets++
	c.Bytes += n
	c.WireBytes += n + link.Overhead
	switch due, fate := via.link.Send(arrived, n); fate {
	case link.Lost:
		c.Lost++
	case link.Overflowed:
		c.Overflowed++
	case link.Duplicated:
		c.Duplicated++
		p.hold(due, via, p.buf[:n])
		fallthrough
	default:
		p.hold(due, via, p.buf[:n])
	}
	return true
}

func (p *proxy) hold(due time.Duration, via *path, data []byte) {
	if p.held+len(data) > maxHeld {
		via.count.ProxyDrops++
		return
	}
	p.seq++
	p.held += len(data)
	heap.Push(&p.waiting, packet{due, p.seq, via, bytes.Clone(data)})
}

// client returns the path from a client to the target, made on first sight.
func (p *proxy) client(from unix.Sockaddr) *path {
	key := addrPort(from)
	if p.ups[key] == nil && len(p.ups) < maxClients {
		fd := p.open(&unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}})
		check(unix.Connect(fd, p.target))
		stream := 2 * uint64(len(p.ups))
		p.ups[key] = &path{link.New(p.upCfg, p.seed, stream), fd, nil, &p.up}
		p.downs = append(p.downs, &path{link.New(p.downCfg, p.seed, stream+1), int(p.fds[0].Fd), from, &p.down})
	}
	return p.ups[key]
}

func (p *proxy) report() {
	total := 0
	for _, n := range p.late {
		total += n
	}
	percentile := func(pc int) int64 {
		i, seen := 0, p.late[0]
		for ; seen*100 < total*pc; seen += p.late[i] {
			i++
		}
		return int64(i) * 10
	}
	check(json.NewEncoder(os.Stdout).Encode(map[string]any{
		"clients": len(p.ups), "up": p.up, "down": p.down,
		"late_us": map[string]int64{"p50": percentile(50), "p99": percentile(99), "max": p.lateMax.Microseconds()},
	}))
}

func loopback(name, s string) unix.Sockaddr {
	a, err := netip.ParseAddrPort(s)
	if err != nil || !a.Addr().Is4() || !a.Addr().IsLoopback() {
		log.Fatalf("-%s must look like 127.0.0.1:PORT, got %q", name, s)
	}
	return &unix.SockaddrInet4{Addr: a.Addr().As4(), Port: int(a.Port())}
}

func addrPort(s unix.Sockaddr) netip.AddrPort {
	a := s.(*unix.SockaddrInet4)
	return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
