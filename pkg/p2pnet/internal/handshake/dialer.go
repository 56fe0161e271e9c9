package handshake

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/flynn/noise"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

// ErrWrongHost means that the host's key is not the expected one.
var ErrWrongHost = errors.New("the host's key is not the one in the invite")

// DialConfig describes a joiner.
type DialConfig struct {
	Static   Static
	Password string
	Secret   Secret   // a password already stretched; used if the host's salt matches
	HostKey  [32]byte // zero accepts any host
	Request  []byte   // reaches the host, encrypted, with message 3
	Targets  int      // how many addresses may lead to the host
	Random   io.Reader
	// Normalizes reads from a host's greeting whether it accepts both normal forms of its password.
	// Any other host, and every host if this is nil, is offered one spelling after another.
	Normalizes func(greeting []byte) bool
}

// Established is the joiner's result. It stands once a session packet decrypts with its keys.
type Established struct {
	Keys
	Target   int
	Secret   Secret
	Greeting []byte // the host's payload in message 2
}

// A Dialer greets every target, and carries on with the first that answers.
type Dialer struct {
	cfg      DialConfig
	attempts []attempt // by target; zero for one that led to another host
	target   int
	sent     []byte // the packet being repeated, nil while greeting
	sentAt   time.Time
	retryAt  time.Time
	answered time.Time
	rtt      time.Duration
	noise    *noise.HandshakeState
	terms    []byte
	key      attemptKey
	spelling int  // the index of the password's key that is being tried
	pending  bool // the host has said that it has our request
}

// NewDialer returns a Dialer whose first packets are due at once.
func NewDialer(cfg DialConfig, now time.Time) *Dialer {
	d := &Dialer{cfg: cfg, attempts: make([]attempt, cfg.Targets), retryAt: now, answered: now, rtt: time.Hour}
	for i := range d.attempts {
		fill(cfg.Random, d.attempts[i][:])
	}
	return d
}

// Deadline is when Poll next has a packet.
func (d *Dialer) Deadline() time.Time { return d.retryAt }

// Answered is when the host was last heard, or the start.
func (d *Dialer) Answered() time.Time { return d.answered }

// Hurry makes the next packet due at once, for when the last is known to be dropped.
func (d *Dialer) Hurry(now time.Time) { d.retryAt, d.sentAt = now, time.Time{} }

// Poll sends what is due.
func (d *Dialer) Poll(now time.Time, send func(target int, packet []byte)) {
	if now.Before(d.retryAt) {
		return
	}
	d.retryAt = now.Add(RetryInterval)
	if d.sentAt.IsZero() {
		d.sentAt = now
	}
	if d.sent != nil {
		send(d.target, d.sent)
		return
	}
	for target, id := range d.attempts {
		if id != (attempt{}) {
			hello := append(header(wire.Hello, id), proposal()...)
			send(target, append(hello, make([]byte, helloSize-len(hello))...))
		}
	}
}

// Receive takes a packet from any address: the attempt's id, not the address, says whose it is.
// It returns keys when message 3 is ready, and an error when the attempt is over.
func (d *Dialer) Receive(now time.Time, packet []byte) (*Established, error) {
	if len(packet) < headerSize || attemptOf(packet) == (attempt{}) {
		return nil, nil
	}
	target := slices.Index(d.attempts, attemptOf(packet))
	if target < 0 || d.sent != nil && target != d.target {
		return nil, nil
	}
	kind, body := packet[0], packet[headerSize:]
	switch stage := d.stage(); {
	case stage == wire.Hello && kind == wire.Version && len(body) >= 2:
		return nil, &RefusalError{WrongVersion, fmt.Sprintf("the host speaks protocol %s, and this build speaks %d", versions(body), Version)}
	case stage == wire.Hello && kind == wire.Offer && len(packet) == offerSize && body[0] == Version:
		d.takeOffer(now, target, body)
	case stage == wire.Init && kind == wire.Reply:
		return d.takeReply(now, body)
	case stage == wire.Finish && kind == wire.Pending:
		d.answered, d.pending = now, true
	case stage == wire.Finish && kind == wire.Refusal:
		return nil, d.takeRefusal(packet)
	case stage != wire.Hello && kind == wire.Restart && len(body) == 1 && body[0] == stage:
		d.restart()
	}
	return nil, nil
}

func (d *Dialer) takeRefusal(packet []byte) error {
	text, ok := d.key.open(packet, headerSize)
	switch {
	case !ok || len(text) == 0:
		return nil
	case Code(text[0]) == WrongPassword && d.spelling < len(d.cfg.Secret.Respelled):
		d.spelling++
		d.restart()
		return nil
	}
	return &RefusalError{Code(text[0]), string(text[1:])}
}

// SizeHint returns a clause to end an error about silence with, or "". A host that answers the
// small hello, and then nothing larger, may be behind a path that drops large datagrams.
func (d *Dialer) SizeHint() string {
	if d.sent == nil || d.pending {
		return ""
	}
	return fmt.Sprintf(": it answered a packet of %d bytes, but the path may drop those of %d bytes or more", helloSize, len(d.sent))
}

func versions(b []byte) string {
	if b[0] == b[1] {
		return fmt.Sprintf("version %d", b[0])
	}
	return fmt.Sprintf("versions %d to %d", b[0], b[1])
}

func (d *Dialer) stage() byte {
	if d.sent == nil {
		return wire.Hello
	}
	return d.sent[0]
}

// restart waits for the next retry, so that a host cannot make the Dialer spin.
func (d *Dialer) restart() {
	d.sent, d.sentAt, d.pending = nil, time.Time{}, false
	for i, id := range d.attempts {
		if id != (attempt{}) {
			fill(d.cfg.Random, d.attempts[i][:])
		}
	}
}

// advance makes packet the one to repeat.
func (d *Dialer) advance(now time.Time, packet []byte) {
	d.timeAnswer(now)
	d.sent, d.answered = packet, now
	d.Hurry(now)
}

// timeAnswer measures from the first copy of a packet. That can only overestimate the round trip, so it keeps the lowest.
func (d *Dialer) timeAnswer(now time.Time) {
	if !d.sentAt.IsZero() {
		d.rtt = min(d.rtt, now.Sub(d.sentAt))
	}
}

func (d *Dialer) takeOffer(now time.Time, target int, offer []byte) {
	id := d.attempts[target]
	d.target, d.terms = target, slices.Clone(offer[:termsSize])
	d.noise = newNoise(d.cfg.Static, true, prologue(id, proposal(), d.terms), d.cfg.Random)
	if packet, _, _, err := d.noise.WriteMessage(slices.Concat(header(wire.Init, id), proposal(), offer), nil); err == nil {
		d.advance(now, packet)
	}
}

func (d *Dialer) takeReply(now time.Time, message []byte) (*Established, error) {
	if headerSize+len(message) < leastReplySize {
		return nil, nil
	}
	payload, _, _, err := d.noise.ReadMessage(nil, message)
	if err != nil || len(payload) < len(d.key)+4 {
		return nil, nil //nolint:nilerr // damaged or forged: the true reply may still come
	}
	hostKey := [32]byte(d.noise.PeerStatic())
	if d.cfg.HostKey != [32]byte{} && hostKey != d.cfg.HostKey {
		return nil, d.dropTarget()
	}
	secret, err := d.secret()
	if err != nil {
		return nil, err
	}
	d.timeAnswer(now)
	d.key = attemptKey(payload)
	payload = payload[len(d.key):]

	request := make([]byte, 8, 8+len(d.cfg.Request))
	fill(d.cfg.Random, request[:4])
	rtt := min(d.rtt, maxSeedRTT)
	binary.BigEndian.PutUint32(request[4:], uint32(rtt.Microseconds()))
	if d.cfg.Normalizes != nil && d.cfg.Normalizes(payload[4:]) {
		d.spelling = len(secret.Respelled) // one try is enough, so a wrong password counts as one guess
	}
	if err := d.noise.SetPresharedKey(secret.keys()[d.spelling][:]); err != nil {
		return nil, err
	}
	packet, toHost, toJoiner, err := d.noise.WriteMessage(header(wire.Finish, d.attempts[d.target]), append(request, d.cfg.Request...))
	if err != nil {
		return nil, err
	}
	d.advance(now, d.key.seal(packet, nil))
	return &Established{
		Keys: Keys{
			LocalID: binary.BigEndian.Uint32(request), RemoteID: binary.BigEndian.Uint32(payload),
			Send: toHost.UnsafeKey(), Receive: toJoiner.UnsafeKey(), Remote: hostKey, Hash: [32]byte(d.noise.ChannelBinding()), RTT: rtt,
		},
		Target: d.target, Secret: secret, Greeting: payload[4:],
	}, nil
}

// dropTarget forgets an address that led to another host; an invite's LAN address may be a stranger's here.
func (d *Dialer) dropTarget() error {
	d.attempts[d.target] = attempt{}
	if !slices.ContainsFunc(d.attempts, func(id attempt) bool { return id != attempt{} }) {
		return ErrWrongHost
	}
	d.restart()
	return nil
}

func (d *Dialer) secret() (Secret, error) {
	wanted, salt := d.terms[5]&flagPassword != 0, [saltSize]byte(d.terms[6:])
	switch has := d.cfg.Password != "" || d.cfg.Secret.Set; {
	case wanted && !has:
		return Secret{}, &RefusalError{WrongPassword, "the session needs a password"}
	case has && !wanted:
		return Secret{}, &RefusalError{WrongPassword, "a password was given, but the session has none"}
	case wanted && (!d.cfg.Secret.Set || d.cfg.Secret.Salt != salt):
		d.cfg.Secret = Derive(d.cfg.Password, salt)
	}
	return d.cfg.Secret, nil
}
