package admin

import (
	"cmp"
	"crypto/hmac"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/tap"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

var (
	errWrongToken     = errors.New("wrong admin token")
	errTooManyGuesses = errors.New("too many wrong admin tokens; try again in a minute")
	errNotLoggedIn    = errors.New("this connection has not proved the admin token")
)

// A Runner runs a line on the host. It calls done once, inside Update, with what the line printed.
type Runner func(line string, asJSON bool, done func(printed []byte, err error))

// A gate is the host's end: it lets in the links that prove the token, and runs their lines.
type gate struct {
	session *p2pnet.Session
	key     key
	run     Runner
	emit    func(events.Event)

	guesses guesses
	logins  map[p2pnet.PeerID]*login
}

// A login belongs to one link. A peer that connects again has to prove the token again.
type login struct {
	handshakeHash [32]byte
	busy          bool   // with a line, until all its output has been sent
	unsent        output // of that line, once it is done
}

// Serve lets peers that know the token run lines on a host. Call it from the game's goroutine.
func Serve(s *p2pnet.Session, token string, run Runner, emit func(events.Event)) error {
	self, _ := s.Peer(s.ID())
	g := &gate{session: s, key: newKey(token, self.Key), run: run, emit: emit, logins: map[p2pnet.PeerID]*login{}}
	s.OnUpdate(g.update)
	return cmp.Or(loginCall.Handle(s, g.onLogin), runCall.Handle(s, g.onRun))
}

func (g *gate) handshakeHash(peer p2pnet.PeerID) (hash [32]byte, linked bool) {
	hash, linked = tap.HandshakeHash(g.session, uint32(peer))
	return hash, linked && g.session.IsHost()
}

func (g *gate) onLogin(from p2pnet.PeerID, proof []byte) ([]byte, error) {
	hash, linked := g.handshakeHash(from)
	address := g.session.PeerAddr(from)
	switch {
	case !linked:
		return nil, p2pnet.ErrNotHost
	case !g.guesses.allow(time.Now(), address.Addr()): // before the proof is looked at, so that the answer tells nothing
		return nil, errTooManyGuesses
	case !hmac.Equal(proof, g.key.proof(asAdmin, hash)):
		g.guesses.count(address.Addr())
		g.emit(events.Admin{Peer: from, Address: address, Error: errWrongToken.Error()})
		return nil, errWrongToken
	}
	if g.loginOf(from) == nil {
		g.logins[from] = &login{handshakeHash: hash}
	}
	return g.key.proof(asHost, hash), nil
}

// loginOf returns nil unless the peer's present link has proved the token.
func (g *gate) loginOf(peer p2pnet.PeerID) *login {
	l := g.logins[peer]
	if hash, linked := g.handshakeHash(peer); l == nil || !linked || hash != l.handshakeHash {
		return nil
	}
	return l
}

func (g *gate) onRun(from p2pnet.PeerID, r request) (none struct{}, _ error) {
	l := g.loginOf(from)
	switch {
	case l == nil:
		return none, errNotLoggedIn
	case l.busy:
		return none, errors.New("the last command has not ended")
	case len(r.Line) > longestLine:
		return none, fmt.Errorf("the line is longer than %d KiB", longestLine>>10)
	}
	l.busy = true
	g.emit(events.Admin{Peer: from, Address: g.session.PeerAddr(from), Line: r.Line})
	g.run(r.Line, r.JSON, func(printed []byte, err error) {
		l.unsent = output{Data: printed, Done: true}
		if err != nil {
			l.unsent.Error = fmt.Sprintf("%.1000s", err)
		}
		if g.loginOf(from) == l {
			g.send(from, l) // at once, since no Update follows a quit
		}
	})
	return none, nil
}

func (g *gate) update() {
	maps.DeleteFunc(g.logins, func(peer p2pnet.PeerID, _ *login) bool { return g.loginOf(peer) == nil })
	for peer, l := range g.logins {
		g.send(peer, l)
	}
}

// send stops when the link's queue is full, and the next update goes on from there.
func (g *gate) send(to p2pnet.PeerID, l *login) {
	for l.unsent.Done {
		piece := l.unsent
		if len(piece.Data) > chunkSize {
			piece = output{Data: piece.Data[:chunkSize]}
		}
		if outputEvent.RaiseToPeer(g.session, to, piece) != nil {
			return
		}
		l.unsent.Data = l.unsent.Data[len(piece.Data):]
		if piece.Done {
			l.busy, l.unsent = false, output{}
		}
	}
}
