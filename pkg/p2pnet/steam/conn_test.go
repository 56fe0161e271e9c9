//go:build (linux || darwin || windows) && (amd64 || arm64)

package steam

import (
	"bytes"
	"errors"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/steamtest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/sock"
)

var anyGame = p2pnet.Config{Name: "Ada"}

func TestReliableEventsSurviveLossAndFailedSessions(t *testing.T) {
	t.Parallel()
	network := steamtest.New(t)
	accounts := []*steamtest.Account{network.Account("Ada"), network.Account("Bo")}
	for _, account := range accounts {
		account.Lose(10)
	}
	ada, bo := open(t, accounts[0]), open(t, accounts[1])
	host := ada.host(anyGame)
	event := p2pnet.NewEvent[[]byte]("numbered")
	payload := func(i int32) []byte { return bytes.Repeat([]byte{byte(i)}, 1+int(i*i%2500)) }
	var got atomic.Int32
	check(event.On(host, func(_ p2pnet.PeerID, data []byte) {
		if !bytes.Equal(data, payload(got.Load())) {
			t.Errorf("message %d has other bytes", got.Load())
		}
		got.Add(1)
	}))
	joiner := bo.join(ada.ID())
	var sent int32
	for _, pair := range [][2]user{{ada, bo}, {bo, ada}} {
		for ; sent < got.Load()+200 && sent < 400; sent++ {
			check(event.RaiseToHost(joiner, payload(sent)))
		}
		pair[0].account.Set(steamtest.Break)
		until(t, "the session has failed", func() bool { return pair[0].Failure(pair[1].ID()) != nil })
		check(event.RaiseToHost(joiner, payload(sent)))
		sent++
		until(t, "all have arrived", func() bool { return got.Load() == sent })
	}

	check(joiner.Close())
	check(host.Close())
	for _, u := range []user{ada, bo} {
		check(u.Close())
		if r := u.account.Report(); r.Received == 0 || r.Lost == 0 || r.Failures == 0 || r.OpenSessions != 0 || r.SendRate != sendRate {
			t.Errorf("%v: %+v", u.ID(), r)
		}
	}
}

func TestFailureExplainsAJoinWithNoAnswer(t *testing.T) {
	t.Parallel()
	network := steamtest.New(t)
	absent, bo := network.Account("Ada"), open(t, network.Account("Bo"))
	config := p2pnet.Config{ConnectTimeout: 300 * time.Millisecond, Transports: []net.PacketConn{must(bo.Listen())}}
	if _, err := p2pnet.Join(t.Context(), absent.Target(), config); !errors.Is(err, p2pnet.ErrNoAnswer) {
		t.Fatal(err)
	}
	until(t, "Steam has said why", func() bool { return bo.Failure(ID(absent.ID)) != nil })
	if err := bo.Failure(ID(absent.ID)); !strings.HasSuffix(err.Error(), "Timed out attempting to connect (Steam's code 5003)") {
		t.Error(err)
	}
	open(t, absent).host(anyGame)
	bo.join(ID(absent.ID))
}

func TestConnTakesOnlyItsOwnChannelAndSizes(t *testing.T) {
	t.Parallel()
	network := steamtest.New(t)
	ada := must(Open(Config{Library: network.Account("Ada").Library, Channel: 3}))
	defer ada.Close()
	conn, bo := must(ada.Listen()), open(t, network.Account("Bo"))
	send := func(channel int32, size int) {
		check(bo.do(func() {
			bo.lib.send(bo.messages, identityOf(ada.ID()), &make([]byte, size+1)[0], uint32(size), sendFlags, channel)
		}))
	}
	send(0, 10)
	for _, size := range []int{0, sock.MaxDatagram + 1, sock.MaxDatagram} {
		send(3, size)
	}
	buffer := make([]byte, 2*sock.MaxDatagram)
	check(conn.SetDeadline(time.Now().Add(patience)))
	if n, from, err := conn.ReadFrom(buffer); n != sock.MaxDatagram || from != bo.ID() || err != nil {
		t.Errorf("read %d bytes from %v: %v", n, from, err)
	}
	check(conn.SetDeadline(time.Now().Add(10 * time.Millisecond)))
	if _, _, err := conn.ReadFrom(buffer); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a second read: %v", err)
	}
	if _, err := conn.WriteTo(buffer, &net.UDPAddr{}); err == nil {
		t.Error("wrote to an IP address")
	}

	for range 4 * batchSize { // more than the Conn holds, so Close comes while it waits for a reader
		send(3, 1)
	}
	until(t, "the queue is full", func() bool { return len(conn.received) == batchSize })
	check(conn.Close())
	var games *message
	check(ada.do(func() {
		if ada.lib.receive(ada.messages, 0, &games, 1) != 1 {
			t.Error("the game's message on channel 0 is gone")
			return
		}
		ada.lib.release(games)
	}))
}
