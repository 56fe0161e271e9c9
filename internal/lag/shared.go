package lag

import (
	"fmt"
	"slices"
)

const (
	// Fewer links than this may share a symptom by chance.
	fewestWitnesses = 3
	// From this level on, three links in four having a symptom is no coincidence.
	sharedLevel = 0.5
	// A player's symptom is its own, in spite of shared trouble, if it is this many times the typical level.
	outlier = 4
)

// company is what the links have in common. All of them pass the host's connection, so that is where it comes from.
type company struct {
	most, typical levels // reached by three links in four, and by half
}

func companyOf(links []*link) (c company) {
	if len(links) == 0 {
		return c
	}
	values := make([]float64, len(links))
	for s := range symptoms {
		for i, l := range links {
			values[i] = l.levels[s]
		}
		slices.Sort(values)
		switch {
		case s == distance || s == freezing: // a host may well be far from everyone, and it knows when it freezes
		case s == uplinkFull: // the host has found that itself, and players on its own network escape it
			c.most[s], c.typical[s] = values[max(0, len(values)-2)], values[max(0, len(values)-2)]
		case len(links) >= fewestWitnesses:
			c.most[s], c.typical[s] = values[len(values)/4], values[len(values)/2]
		}
	}
	return c
}

func (c *company) shares(s symptom) bool { return c.most[s] >= sharedLevel }

// blamesHost reports whether the host's connection gives the players that symptom.
func (c *company) blamesHost(s symptom) bool { return c.shares(s) && c.typical[s] >= 1 }

// congested reports whether the host's connection is full. That gives some links loss, and others delay or drops.
func (c *company) congested() bool {
	return c.shares(uplinkFull) || c.shares(saturated) || c.shares(queueing)
}

// explains reports whether a level of a symptom needs no cause of the player's own.
func (c *company) explains(s symptom, level float64) bool {
	switch {
	case s == distance || s == freezing:
		return false
	case s == uplinkFull:
		return true
	case s == outage:
		return c.shares(s)
	case c.congested() || c.most[uplinkFull] > 0: // a link can lose packets before the host is sure of the reason
		return s == saturated || level < outlier*max(c.typical[s], 1)
	}
	return c.shares(s) && level < outlier*c.typical[s]
}

// sharedDetail describes a symptom of the host's connection by a typical link.
func sharedDetail(s symptom, typical *link) string {
	if s == uplinkFull || s == saturated {
		return typical.detail(uplinkFull)
	}
	what := map[symptom]string{outage: "every link", queueing: "a queue for all", lossUp: "loss from all", lossDown: "loss to all", jitter: "jitter for all"}
	return fmt.Sprintf("%s, %s", what[s], typical.detail(s))
}
