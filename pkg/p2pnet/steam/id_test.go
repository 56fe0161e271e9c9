package steam

import (
	"strings"
	"testing"
)

const someUser, someLobby ID = 76561197960265729, 109775240917155841

func TestParseID(t *testing.T) {
	for text, want := range map[string]ID{
		"steam:76561197960265729":       someUser,
		"\tSTEAM:76561197960265729\r\n": someUser,
		"109775240917155841":            someLobby,
		"steam:7777":                    0,
		"steam:4503599627370497":        0, // a user's kind, in no universe
		"steam:103582791429521412":      0, // a group
		"steam:-76561197960265729":      0,
		"steam:76561197960265729000000": 0,
		"bt:76561197960265729":          0,
		"":                              0,
	} {
		if got, err := ParseID(text); got != want || (err == nil) != (want != 0) {
			t.Errorf("%q: got %d, %v", text, uint64(got), err)
		}
	}
}

func TestResolveTakesOnlyUsers(t *testing.T) {
	for target, ok := range map[string]bool{someUser.String(): true, someLobby.String(): false, "76561197960265729": false, "steam:7777": false} {
		if _, err := new(Conn).Resolve(target); (err == nil) != ok {
			t.Errorf("%s: %v", target, err)
		}
	}
}

func TestInvitationIn(t *testing.T) {
	for line, want := range map[string]ID{
		"game -windowed +connect_lobby 109775240917155841": someLobby,
		"game +connect_lobby 76561197960265729":            0,
		"game +connect_lobby":                              0,
		"game":                                             0,
	} {
		if got, found := InvitationIn(strings.Fields(line)); got.Lobby != want || found != (want != 0) {
			t.Errorf("%s: got %v, %v", line, got, found)
		}
	}
}

func FuzzParseID(f *testing.F) {
	f.Add(someUser.String())
	f.Fuzz(func(t *testing.T, text string) {
		if id, err := ParseID(text); err == nil {
			if again, err := ParseID(id.String()); again != id {
				t.Errorf("%q is %v, which is %v: %v", text, id, again, err)
			}
		}
	})
}

func FuzzCallbacks(f *testing.F) {
	f.Add(int32(idSessionFailed), make([]byte, sessionFailedSize))
	f.Add(int32(idSessionRequest), make([]byte, sessionRequestSize-1))
	f.Add(int32(idJoinRequested), make([]byte, joinRequestedSize))
	f.Fuzz(func(t *testing.T, id int32, data []byte) {
		c := &Client{invitations: make(chan Invitation, 1)}
		c.handle(id, data)
		c.handle(id, data)
		if len(c.failures) > 1 {
			t.Errorf("one user has %d failures", len(c.failures))
		}
	})
}
