package soak

import (
	"slices"
	"sync"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// cast is every process that has been in a game, in the order in which they got in.
type cast struct {
	mu      sync.Mutex
	players []*player
}

func (c *cast) add(p *player) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.players = append(c.players, p)
}

func (c *cast) all() []*player {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.players
}

// present returns the players whose sessions run, and who have not been told to go.
func (c *cast) present() []*player {
	return slices.DeleteFunc(slices.Clone(c.all()), func(p *player) bool { return !p.isPresent() })
}

func (p *player) isPresent() bool { return !p.going && p.Err() == nil }

// latest returns the last player that matches, or nil.
func (c *cast) latest(match func(*player) bool) *player {
	for _, p := range slices.Backward(c.all()) {
		if match(p) {
			return p
		}
	}
	return nil
}

func (c *cast) withKey(key p2pnet.Key) *player {
	return c.latest(func(p *player) bool { return p.key == key })
}

func (c *cast) process(number int) *player {
	return c.latest(func(p *player) bool { return p.process == number })
}

// host returns a present player who is hosting, or nil.
func (c *cast) host() *player {
	return c.latest(func(p *player) bool { return p.isPresent() && p.IsHost() })
}
