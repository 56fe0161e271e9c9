// Package lag names the causes of lag, from the statistics of a session's links over time.
//
// Two samples of a link make an interval, and the last few seconds of intervals give each of its symptoms
// a level. A symptom that most links share is the host's. What remains is a player's own.
package lag

import "time"

// A Cause is why a player lags.
type Cause string

// The causes. Up is from the player to the host.
const (
	LossUp     Cause = "loss_up"
	LossDown   Cause = "loss_down"
	Jitter     Cause = "jitter"
	Distance   Cause = "distance"
	Queueing   Cause = "queueing"
	Saturated  Cause = "saturated"
	Freezing   Cause = "freezing"
	HostUplink Cause = "host_uplink"
	Outage     Cause = "outage"
)

// Describe returns a short phrase for people.
func (c Cause) Describe() string {
	return map[Cause]string{
		LossUp: "loss on the way to the host", LossDown: "loss on the way from the host", Jitter: "uneven delay",
		Distance: "a long way off", Queueing: "a queue on the way", Saturated: "its link is full",
		Freezing: "its game freezes", HostUplink: "the host's uplink", Outage: "nothing gets through",
	}[c]
}

// A symptom is a cause as an index.
type symptom int

const (
	outage symptom = iota
	freezing
	uplinkFull
	saturated
	queueing
	lossUp
	lossDown
	jitter
	distance
	symptoms
)

var causeOf = [symptoms]Cause{
	outage: Outage, freezing: Freezing, uplinkFull: HostUplink, saturated: Saturated, queueing: Queueing,
	lossUp: LossUp, lossDown: LossDown, jitter: Jitter, distance: Distance,
}

// levels says how strong each symptom is. From 1 on, a player feels it.
type levels [symptoms]float64

// What a level of 1 is. docs/lag.md lists these too.
const (
	feltLoss       = 0.03
	feltJitter     = 20 * time.Millisecond // between one packet and the next
	feltSpread     = 25 * time.Millisecond // between the quickest packet and the average
	feltDistance   = 150 * time.Millisecond
	feltQueue      = 60 * time.Millisecond
	feltStandstill = 500 * time.Millisecond // in a window
	feltFull       = 1500 * time.Millisecond
	feltDrops      = 10

	// A sender also slows down for jitter or a growing queue. From this level on, its link is full all the same.
	surelyFull = 4
	// Loss of this level behind a queue is that queue overflowing.
	overflowLoss = 4

	// window is how far back a verdict looks.
	window = 5 * time.Second
	// On a quiet link, loss is counted further back: over lossPackets, or else lossWindow.
	lossPackets, lossWindow = 200, 30 * time.Second
	// A shorter interval has too few packets to say anything.
	shortestInterval = 450 * time.Millisecond
	// A peer that has been silent this long is missing, and not just quiet.
	missingAfter = time.Second
	// A peer that runs sends a packet twice a second, and this leaves room for jitter.
	quietAtMost = 750 * time.Millisecond
)

func ratio(d, felt time.Duration) float64 { return d.Seconds() / felt.Seconds() }
