package capture

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/internal/tap"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// maxCatchUp bounds the bytes of the events that follow one state. A recorder with the default memory saves another well before.
const maxCatchUp = 64 << 20

// stateServer stands in for the providers other than the world. Only the game knows how its events change their
// state, so a viewer gets the last one that was saved, and then the reliable events since.
type stateServer struct {
	session  *p2pnet.Session
	inside   tap.Session
	names    []string
	own      []string // those that the replaying session has itself
	gameHas  bool     // some are the game's
	state    *capturefile.State
	since    []pastEvent
	bytes    int
	overflow bool
}

type pastEvent struct {
	tap.Message
	forViewers bool
}

func isLobbys(name string) bool { return strings.HasPrefix(name, capturefile.LobbyPrefix) }

func isGames(name string) bool { return !strings.HasPrefix(name, capturefile.LibraryPrefix) }

func newStateServer(s *p2pnet.Session, inside tap.Session, names []string) *stateServer {
	return &stateServer{session: s, inside: inside, names: names, gameHas: slices.ContainsFunc(names, isGames)}
}

func (s *stateServer) follow(e *capturefile.Entry, forViewers bool) {
	switch m := e.Message; {
	case e.Kind == capturefile.StateEntry:
		s.state, s.since, s.bytes, s.overflow = e.State, nil, 0, false
	case e.Kind != capturefile.MessageEntry || p2pnet.Channel(m.Channel) != p2pnet.ReliableOrdered:
	case isLobbys(m.Name) || s.gameHas && isGames(m.Name):
		s.bytes += len(m.Data) + len(m.Name) + entryOverhead
		s.overflow = s.bytes > maxCatchUp
		if !s.overflow {
			m.Data, m.Peers = slices.Clone(m.Data), nil
			s.since = append(s.since, pastEvent{m, forViewers})
		}
	}
}

func (s *stateServer) provide() error {
	first := true
	for _, name := range s.names {
		catchesUp := first
		err := s.session.Provide(name, p2pnet.Provider{Save: func(v p2pnet.Viewer) ([]byte, error) { return s.save(name, v, catchesUp) }})
		switch {
		case errors.Is(err, p2pnet.ErrNameClash):
			s.own = append(s.own, name)
		case err != nil:
			return err
		default:
			first = false
		}
	}
	return nil
}

// save relies on the session to hold what is sent meanwhile, until the snapshot has left.
func (s *stateServer) save(name string, v p2pnet.Viewer, catchesUp bool) ([]byte, error) {
	for i := range s.since {
		if e := &s.since[i]; catchesUp && v.Peer != 0 && e.forViewers {
			s.send(&e.Message, v.Peer)
		}
	}
	data, found := s.state.Section(name)
	switch {
	case s.overflow:
		return nil, fmt.Errorf("%w: over %d bytes of events follow the capture's last state", p2pnet.ErrTooLarge, maxCatchUp)
	case !found:
		return nil, errors.New("the capture does not have it at this point")
	}
	return data, nil
}

func (s *stateServer) send(m *tap.Message, to p2pnet.PeerID) {
	if err := s.inside.Send(m, uint32(to)); err != nil {
		s.session.Logger().Warn("the replay skipped an event", "name", m.Name, "error", err)
	}
}

// restore brings the session's own providers to the starting point.
func (s *stateServer) restore() error {
	if len(s.own) == 0 {
		return nil
	}
	snapshot := s.state.Snapshot()
	snapshot.Sections = slices.DeleteFunc(snapshot.Sections, func(section p2pnet.Section) bool { return !slices.Contains(s.own, section.Name) })
	if err := s.session.Restore(snapshot); err != nil {
		return err
	}
	for i := range s.since {
		if m := &s.since[i].Message; m.Handled && !m.Answer {
			s.inside.Dispatch(m)
		}
	}
	return nil
}
