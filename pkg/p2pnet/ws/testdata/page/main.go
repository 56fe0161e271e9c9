// Page gives a web page the function player(command, argument), which returns a promise of the outcome.
package main

import (
	"context"
	"fmt"
	"net"
	"syscall/js"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/ws"
)

type player struct {
	conn    *ws.Conn
	session *p2pnet.Session
}

func (p *player) do(command, url string) (answer string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	switch command {
	case "dial":
		p.conn, err = ws.Dial(ctx, url, ws.Config{})
	case "join":
		p.session, err = p2pnet.Join(ctx, url, p2pnet.Config{Name: "Page", Transports: []net.PacketConn{p.conn}})
	case "call":
		return p2pnet.NewCall[[]byte, string]("measure").Do(ctx, p.session, p.session.HostID(), make([]byte, 100_000))
	case "leave":
		err = p.session.Close()
	case "hang up":
		err = p.conn.Close()
	}
	return "done", err
}

func main() {
	var p player
	js.Global().Set("player", js.FuncOf(func(_ js.Value, args []js.Value) any {
		promise := js.Global().Get("Promise").Call("withResolvers")
		go func() { promise.Call("resolve", fmt.Sprintln(p.do(args[0].String(), args[1].String()))) }()
		return promise.Get("promise")
	}))
	select {}
}
