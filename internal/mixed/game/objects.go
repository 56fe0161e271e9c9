package game

import (
	"errors"
	"fmt"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// addObjects offers commands on objects, which scripts name by their kind. Every peer registers the level object "door".
func addObjects(g *game) {
	_, err := g.w.Register("door", world.Spec{Kind: "door"})
	must(err)
	g.w.OnSpawn(func(o *world.Object) { emit("spawn", fields{"kind": o.Kind(), "owner": o.Owner()}) })
	g.w.OnDespawn(func(o *world.Object) { emit("despawn", fields{"kind": o.Kind()}) })
	g.w.OnOwner(func(c world.OwnerChange) { emit("owner", fields{"kind": c.Object.Kind(), "owner": c.Object.Owner()}) })
	g.commands["spawn"] = func(args []string) error {
		_, err := g.w.Spawn(world.Spec{Kind: args[0]}, func(_ *world.Object, err error) { must(err) })
		return err
	}
	g.objectCommand("take", func(o *world.Object, _ []string) error { return o.Take(must) })
	g.objectCommand("despawn", func(o *world.Object, _ []string) error { return o.Despawn(must) })

	items := world.NewList[string](g.w, "items")
	items.OnChange(func(o *world.Object, _ world.ListChange[string], writer p2pnet.PeerID) {
		emit("items", fields{"kind": o.Kind(), "items": fmt.Sprint(items.Get(o)), "from": writer})
	})
	g.objectCommand("append", func(o *world.Object, args []string) error { return items.Append(o, args[0]) })
	g.objectCommand("insert", func(o *world.Object, args []string) error { return items.Insert(o, number(args[0]), args[1]) })
	g.objectCommand("update", func(o *world.Object, args []string) error { return items.Set(o, number(args[0]), args[1]) })
	g.objectCommand("remove", func(o *world.Object, args []string) error { return items.Remove(o, number(args[0])) })
	g.objectCommand("replace", items.Replace)

	secret := world.NewVar[int](g.w, "secret", world.HostWrites, world.OwnerReads)
	secret.OnChange(func(o *world.Object, _, value int, _ p2pnet.PeerID) {
		emit("secret", fields{"kind": o.Kind(), "value": value})
	})
	g.objectCommand("secret", func(o *world.Object, args []string) error { return secret.Set(o, number(args[0])) })
	g.objectCommand("show", func(o *world.Object, _ []string) error {
		emit("object", fields{"kind": o.Kind(), "owner": o.Owner(), "items": fmt.Sprint(items.Get(o)), "secret": secret.Get(o)})
		return nil
	})

	knock := world.NewEvent[string](g.w, "knock")
	knock.On(func(o *world.Object, from p2pnet.PeerID, audience string) {
		emit("knock", fields{"kind": o.Kind(), "from": from, "to": audience})
	})
	audiences := map[string]world.Audience{"all": world.ToAll, "others": world.ToOthers, "owner": world.ToOwner, "host": world.ToHost}
	g.objectCommand("knock", func(o *world.Object, args []string) error { return knock.Raise(o, audiences[args[0]], args[0]) })
}

// addTally offers "count", which appends 1, 2, 3 and so on to a list of the object "chest" in each frame, and "stop".
// Each peer reports the list's length as it changes, and whether it is in sequence.
func addTally(g *game) {
	tally, counting, last, reported := world.NewList[int](g.w, "tally"), false, 0, 0
	g.commands["count"] = func([]string) error {
		counting = true
		return nil
	}
	g.commands["stop"] = func([]string) error {
		counting = false
		emit("stopped", fields{"last": last})
		return nil
	}
	g.frames = append(g.frames, func() {
		chest := g.object("chest")
		if chest == nil {
			return
		}
		if counting {
			last++
			must(tally.Append(chest, last))
		}
		if list := tally.Get(chest); len(list) != reported {
			reported = len(list)
			inSequence := true
			for i, n := range list {
				inSequence = inSequence && n == i+1
			}
			emit("tally", fields{"length": len(list), "in_sequence": inSequence})
		}
	})
}

// objectCommand defines a command whose first argument is the kind of an object.
func (g *game) objectCommand(name string, run func(o *world.Object, args []string) error) {
	g.commands[name] = func(args []string) error {
		o := g.object(args[0])
		if o == nil {
			return errors.New("no such object")
		}
		return run(o, args[1:])
	}
}

func (g *game) object(kind string) *world.Object {
	for _, o := range g.w.Objects() {
		if o.Kind() == kind {
			return o
		}
	}
	return nil
}
