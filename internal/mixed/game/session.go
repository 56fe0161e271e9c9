package game

import (
	"bytes"
	"encoding/json"
	"errors"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// addEvents offers "list PEER...", "bulk BYTES" and "streams FIRST COUNT".
func addEvents(g *game) {
	listed := p2pnet.NewEvent[[]string]("listed")
	must(listed.On(g.s, func(from p2pnet.PeerID, to []string) { emit("listed", fields{"from": from, "to": to}) }))
	g.commands["list"] = func(args []string) error {
		var ids []p2pnet.PeerID
		for _, id := range args {
			ids = append(ids, p2pnet.PeerID(number(id)))
		}
		return listed.Raise(g.s, p2pnet.To(ids...), args)
	}

	bulk := p2pnet.NewEvent[[]byte]("bulk")
	must(bulk.On(g.s, func(from p2pnet.PeerID, data []byte) {
		emit("bulk", fields{"from": from, "bytes": len(data), "intact": bytes.Equal(data, pattern(len(data)))})
	}))
	g.commands["bulk"] = func(args []string) error { return bulk.RaiseToOthers(g.s, pattern(number(args[0]))) }

	// streams raises a sequenced event on each of those streams, until it is refused.
	// It goes on raising on the last one that worked, so that a script can wait for an unreliable message.
	aim, last := p2pnet.NewEvent[int]("aim", p2pnet.UnreliableSequenced), -1
	must(aim.On(g.s, func(from p2pnet.PeerID, stream int) { emit("aim", fields{"from": from, "stream": stream}) }))
	raise := func(stream int) error { return aim.Stream(uint16(stream)).RaiseToOthers(g.s, stream) }
	g.commands["streams"] = func(args []string) error {
		first, count := number(args[0]), number(args[1])
		for raised := range count {
			if err := raise(first + raised); err != nil {
				emit("streams", fields{"raised": raised, "limit": errors.Is(err, p2pnet.ErrLimit)})
				return nil
			}
			last = first + raised
		}
		emit("streams", fields{"raised": count, "limit": false})
		return nil
	}
	g.frames = append(g.frames, func() {
		if last >= 0 {
			_ = raise(last) // a failure shows as a message that never arrives
		}
	})
}

// addTimer offers "timer SECONDS", for a script that must outlast one of the library's own timers.
func addTimer(g *game) {
	g.commands["timer"] = func(args []string) error {
		time.AfterFunc(time.Duration(number(args[0]))*time.Second, func() { emit("timer", fields{}) })
		return nil
	}
}

// pattern has a prime period, so that a misplaced piece shows.
func pattern(size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(i % 251)
	}
	return data
}

// addCalls offers "call PEER NAME ITEM". Only the call "buy" has a handler, and it sells only swords.
func addCalls(g *game) {
	type receipt struct{ Seller, Buyer p2pnet.PeerID }
	must(p2pnet.NewCall[string, receipt]("buy").Handle(g.s, func(from p2pnet.PeerID, item string) (receipt, error) {
		if item != "sword" {
			return receipt{}, errors.New("sold out")
		}
		return receipt{g.s.ID(), from}, nil
	}))
	g.commands["call"] = func(args []string) error {
		call, to := p2pnet.NewCall[string, receipt](args[1]), p2pnet.PeerID(number(args[0]))
		return call.Go(g.s, to, args[2], time.Minute, func(r receipt, err error) {
			emit("answer", fields{"seller": r.Seller, "buyer": r.Buyer, "error": text(err), "no_handler": errors.Is(err, p2pnet.ErrNoHandler)})
		})
	}
}

// addScore offers "goal POINTS", whose sum is a provider's state.
func addScore(g *game) {
	score, goal := 0, p2pnet.NewEvent[int]("goal", p2pnet.InSnapshot)
	must(goal.On(g.s, func(_ p2pnet.PeerID, points int) {
		score += points
		emit("score", fields{"score": score})
	}))
	must(g.s.Provide("score", p2pnet.Provider{
		Save: func(p2pnet.Viewer) ([]byte, error) { return json.Marshal(score) },
		Load: func(data []byte, _ p2pnet.Source) error {
			err := json.Unmarshal(data, &score)
			emit("loaded", fields{"score": score})
			return err
		},
	}))
	g.commands["goal"] = func(args []string) error { return goal.RaiseToAll(g.s, number(args[0])) }
}
