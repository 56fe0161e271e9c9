package handshake

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"io"
	"net/netip"
	"slices"
	"time"

	"github.com/flynn/noise"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

const (
	cookieLife = 30 * time.Second
	maxSeedRTT = 3 * time.Second
	maxMessage = 512 // bytes of a refusal's text
)

// AcceptConfig describes a host.
type AcceptConfig struct {
	Static     Static
	Secret     Secret
	Greeting   []byte // reaches the joiner, encrypted, with message 2
	MaxPending int
	Random     io.Reader
}

// Source is where a packet came from.
type Source struct {
	Path string     // the transport and address, which a cookie proves
	IP   netip.Addr // what wrong passwords count against
	Name string     // what they count against without an IP address; all who have neither count as one
}

// An Acceptor answers joiners. It keeps nothing for one until a cookie has proved its address.
type Acceptor struct {
	cfg       AcceptConfig
	start     time.Time
	cookieKey [32]byte
	terms     []byte
	pending   map[attempt]*Applicant
	order     []attempt // oldest first
	guesses   guessLimiter
	budget    initBudget
}

// An Applicant is a joiner that knew the password. It hears "pending" until Accept or Refuse.
type Applicant struct {
	Keys
	Request []byte
	Heard   time.Time // when it last repeated its request

	id      attempt
	path    string
	began   time.Time
	noise   *noise.HandshakeState // nil once message 3 was read
	start   noiseStart
	key     attemptKey
	answer  []byte // what a repeat of its last packet gets
	decided bool
}

// NewAcceptor returns an Acceptor with a fresh cookie key.
func NewAcceptor(cfg AcceptConfig, now time.Time) *Acceptor {
	a := &Acceptor{cfg: cfg, start: now, terms: terms(cfg.Secret), pending: map[attempt]*Applicant{}}
	fill(cfg.Random, a.cookieKey[:])
	return a
}

// Receive returns the packet to send back, if any, and an Applicant the first time that one completes.
func (a *Acceptor) Receive(now time.Time, from Source, packet []byte) ([]byte, *Applicant) {
	if len(packet) < headerSize {
		return nil, nil
	}
	switch packet[0] {
	case wire.Hello:
		return a.offer(now, from, packet), nil
	case wire.Init:
		return a.reply(now, from, packet), nil
	case wire.Finish:
		return a.finish(now, from, packet)
	}
	return nil, nil
}

func (a *Acceptor) offer(now time.Time, from Source, hello []byte) []byte {
	id, body := attemptOf(hello), hello[headerSize:]
	if len(hello) < helloSize || string(body[:len(magic)]) != magic {
		return nil
	}
	if lowest, highest := body[len(magic)], body[len(magic)+1]; lowest > Version || highest < Version {
		return append(header(wire.Version, id), Version, Version)
	}
	issued := uint32(now.Sub(a.start) / time.Second)
	return slices.Concat(header(wire.Offer, id), a.terms, a.cookie(issued, from, prologue(id, body[:proposalSize], a.terms)))
}

func (a *Acceptor) cookie(issued uint32, from Source, prologue []byte) []byte {
	stamp := binary.BigEndian.AppendUint32(nil, issued)
	mac := hmac.New(sha256.New, a.cookieKey[:])
	mac.Write(slices.Concat(stamp, prologue, []byte(from.Path)))
	return mac.Sum(stamp)[:cookieSize]
}

func (a *Acceptor) reply(now time.Time, from Source, packet []byte) []byte {
	if len(packet) != initSize {
		return nil
	}
	id, body := attemptOf(packet), packet[headerSize:]
	agreed := prologue(id, body[:proposalSize], body[proposalSize:][:termsSize])
	body = body[proposalSize+termsSize:]
	issued := binary.BigEndian.Uint32(body)
	if now.Sub(a.start)-time.Duration(issued)*time.Second > cookieLife || !hmac.Equal(body[:cookieSize], a.cookie(issued, from, agreed)) {
		return append(header(wire.Restart, id), wire.Init)
	}
	if p := a.pending[id]; p != nil {
		if p.noise == nil || p.path != from.Path {
			return nil
		}
		return p.answer
	}
	if !a.budget.spend(now, from.Path) {
		return nil
	}
	p := &Applicant{id: id, path: from.Path, began: now, Heard: now}
	payload := make([]byte, len(p.key)+4)
	fill(a.cfg.Random, payload)
	p.key, p.LocalID = attemptKey(payload), binary.BigEndian.Uint32(payload[len(p.key):])
	p.start = noiseStart{prologue: agreed, first: slices.Clone(body[cookieSize:]), payload: slices.Concat(payload, a.cfg.Greeting)}
	fill(a.cfg.Random, p.start.ephemeral[:])
	state, second, err := p.start.run(a.cfg.Static)
	if err != nil {
		return nil
	}
	p.noise, p.answer = state, append(header(wire.Reply, id), second...)
	if len(a.order) >= a.cfg.MaxPending {
		delete(a.pending, a.order[0])
		a.order = a.order[1:]
	}
	a.pending[id], a.order = p, append(a.order, id)
	return p.answer
}

func (a *Acceptor) finish(now time.Time, from Source, packet []byte) ([]byte, *Applicant) {
	if len(packet) < headerSize+tagSize {
		return nil, nil
	}
	id, end := attemptOf(packet), len(packet)-tagSize
	p := a.pending[id]
	if p == nil || p.path != from.Path {
		return append(header(wire.Restart, id), wire.Finish), nil
	}
	if _, intact := p.key.open(packet, end); !intact {
		return nil, nil
	}
	p.Heard = now
	if p.noise == nil {
		return p.answer, nil
	}
	state := p.noise
	p.noise = nil
	if a.cfg.Secret.Set && !a.guesses.allow(now, from) {
		return p.Refuse(Busy, "too many wrong passwords; try again in a minute"), nil
	}
	for i, psk := range a.cfg.Secret.keys() {
		if i > 0 {
			state, _, _ = p.start.run(a.cfg.Static) // it has succeeded before, with the same inputs
		}
		if p.readRequest(now, state, psk, packet[headerSize:end]) {
			return nil, p
		}
	}
	a.guesses.count(now, from)
	return p.Refuse(WrongPassword, "wrong password"), nil
}

// readRequest reads Noise message 3, and reports whether it was made with that key.
func (p *Applicant) readRequest(now time.Time, state *noise.HandshakeState, psk [32]byte, message []byte) bool {
	if state.SetPresharedKey(psk[:]) != nil {
		return false
	}
	request, toHost, toJoiner, err := state.ReadMessage(nil, message)
	if err != nil || len(request) < 8 {
		return false
	}
	p.RemoteID, p.Request = binary.BigEndian.Uint32(request), request[8:]
	// The joiner's estimate is usually the lower, since ours includes the time that it took to hash the password.
	p.RTT = min(now.Sub(p.began), time.Duration(binary.BigEndian.Uint32(request[4:]))*time.Microsecond, maxSeedRTT)
	p.Send, p.Receive, p.Remote = toJoiner.UnsafeKey(), toHost.UnsafeKey(), [32]byte(state.PeerStatic())
	p.Hash = [32]byte(state.ChannelBinding())
	p.answer = header(wire.Pending, p.id)
	return true
}

// Expire forgets attempts whose cookie can no longer be replayed and that have gone quiet.
func (a *Acceptor) Expire(now time.Time) {
	for len(a.order) > 0 && now.Sub(a.pending[a.order[0]].Heard) > cookieLife {
		delete(a.pending, a.order[0])
		a.order = a.order[1:]
	}
}

// Accept ends the "pending" answers: session packets take over.
func (p *Applicant) Accept() { p.answer, p.decided = nil, true }

// Refuse returns the refusal to send. Repeats of the request get it too.
func (p *Applicant) Refuse(code Code, message string) []byte {
	if !p.decided { // a second text would reuse the nonce
		text := bytes.ToValidUTF8([]byte(message[:min(len(message), maxMessage)]), nil)
		p.answer, p.decided = p.key.seal(header(wire.Refusal, p.id), append([]byte{byte(code)}, text...)), true
	}
	return p.answer
}
