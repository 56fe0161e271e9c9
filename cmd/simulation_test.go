package cmd

import (
	"context"
	"io"
	"net"
	"os"
	"sync"

	"github.com/p2pnet/p2pnet/internal/scripttest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

// A simulation runs command lines inside the test, on a network in memory. In a synctest
// bubble their time is virtual, so a busy machine delays nothing and drops nothing.
type simulation struct {
	t       scripttest.Tester
	network *netsim.Network
}

func newSimulation(t scripttest.Tester) simulation { return simulation{t, netsim.NewNetwork()} }

// launch takes every signal for an interrupt.
func (s simulation) launch(args ...string) *scripttest.Process {
	ctx, interrupt := context.WithCancel(context.Background())
	stdin := newTypeAhead()
	p := scripttest.NewProcess(s.t, args)
	p.Stdin = stdin
	p.Signal = func(os.Signal) error {
		interrupt()
		return nil
	}
	a := &app{in: stdin, listenUDP: func(address string) (net.PacketConn, error) { return s.network.Listen(address) }}
	go func() {
		p.Status = a.run(ctx, args, &p.Stdout, &p.Stderr)
		close(p.Exited)
	}()
	s.t.Cleanup(func() {
		p.Kill()
		stdin.Close()
	})
	return p
}

// typeAhead is a pipe that, like the system's, takes writes before they are read.
type typeAhead struct {
	writes chan []byte
	unread []byte
	once   sync.Once
}

func newTypeAhead() *typeAhead { return &typeAhead{writes: make(chan []byte, 256)} }

func (t *typeAhead) Write(p []byte) (int, error) {
	t.writes <- append([]byte(nil), p...)
	return len(p), nil
}

func (t *typeAhead) Read(p []byte) (int, error) {
	for len(t.unread) == 0 {
		next, open := <-t.writes
		if !open {
			return 0, io.EOF
		}
		t.unread = next
	}
	n := copy(p, t.unread)
	t.unread = t.unread[n:]
	return n, nil
}

func (t *typeAhead) Close() error {
	t.once.Do(func() { close(t.writes) })
	return nil
}
