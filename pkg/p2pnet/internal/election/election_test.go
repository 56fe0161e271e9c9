package election

import (
	"slices"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

var first = wire.Epoch(0).Next(1)

// silentHost is the view of peer 3 of 4, whose host has just been silent for long enough.
func silentHost() *View {
	return &View{
		Now: time.Unix(0, 0), Self: 3, Epoch: first, Succession: []uint32{2, 3, 4}, RosterSize: 4, Votes: 1,
		Silence: SilenceLimit, Timeout: 30 * time.Second,
	}
}

// turns ticks for d, and returns whom the peer voted for.
func turns(e *Election, v *View, d time.Duration) (cast []uint32) {
	const tick = 100 * time.Millisecond
	for range d / tick {
		v.Now, v.Silence = v.Now.Add(tick), v.Silence+tick
		if e.Tick(v).Cast {
			cast = append(cast, e.Candidate)
		}
	}
	return cast
}

func TestEachCandidateGetsATurn(t *testing.T) {
	v := silentHost()
	e, actions := Start(v, 0)
	if cast := turns(e, v, 2800*time.Millisecond); !actions.Cast || !slices.Equal(cast, []uint32{3, 4, 2}) {
		t.Errorf("after peer 2 it voted for %v", cast)
	}
}

func TestVoteLapsesBeforeTheNextIsCast(t *testing.T) {
	v := silentHost()
	e, _ := Start(v, 0)
	v.Ballot = Ballot{Open: true, Connected: true, Answered: v.Now}
	if cast := turns(e, v, quietTurn+VoteLife); len(cast) > 0 || e.Candidate != 3 {
		t.Errorf("it voted for %v, and it is the turn of peer %d", cast, e.Candidate)
	}
	if cast := turns(e, v, 200*time.Millisecond); !slices.Equal(cast, []uint32{3}) {
		t.Errorf("then it voted for %v", cast)
	}
}

func TestWhoWins(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Election, *View)
		want   bool
	}{
		"half":                       {func(_ *Election, v *View) { v.Votes = 2 }, false},
		"a majority":                 {func(_ *Election, v *View) { v.Votes = 3 }, true},
		"a majority, but no state":   {func(_ *Election, v *View) { v.Votes, v.Unsynced = 3, true }, false},
		"the host is back":           {func(_ *Election, v *View) { v.Votes, v.Silence = 3, 0 }, false},
		"any survivor":               {func(_ *Election, v *View) { v.AnySurvivor = true }, true},
		"the named heir is slow":     {func(e *Election, v *View) { e.Named, v.AnySurvivor, v.Silence = first.Next(2), true, quietTurn }, false},
		"another still has its host": {func(e *Election, v *View) { v.AnySurvivor = true; e.NoteRefusal() }, false},
	} {
		v := silentHost()
		e, _ := Start(v, 0)
		turns(e, v, minTurn)
		c.change(e, v)
		if e.Won(v) != c.want {
			t.Errorf("%s: won is %t", name, !c.want)
		}
	}
}

func TestWhoYields(t *testing.T) {
	ours, lower, higher := first.Next(2), first, first.Next(3)
	side := func(epoch wire.Epoch, players, stated int) (witnesses []Witness) {
		for i := range players {
			witnesses = append(witnesses, Witness{Key: [32]byte{byte(i)}, Epoch: epoch, Players: stated})
		}
		return witnesses
	}
	for name, c := range map[string]struct {
		connected int
		witnesses []Witness
		trusted   bool
		want      wire.Epoch
	}{
		"more players":             {2, side(lower, 3, 3), true, lower},
		"fewer players":            {3, side(higher, 2, 2), true, 0},
		"a tie, higher":            {2, side(higher, 2, 2), true, higher},
		"a tie, lower":             {2, side(lower, 2, 2), true, 0},
		"a boast":                  {2, side(higher, 1, 99), true, 0},
		"a boast to a lone host":   {1, side(lower, 1, 99), true, lower},
		"a stranger":               {1, side(higher, 5, 5), false, 0},
		"its host has not arrived": {1, side(higher, 5, 5)[1:], true, 0},
	} {
		var r Rivalry
		judge := func(after time.Duration) wire.Epoch {
			return r.Judge(time.Unix(0, 0).Add(after), Side{ours, c.connected, 8}, c.witnesses, func(wire.Epoch) ([32]byte, bool) { return [32]byte{}, c.trusted })
		}
		if early, settled := judge(0), judge(loneSettleTime); early != 0 || settled != c.want {
			t.Errorf("%s: it yields to %#x at once, and to %#x later", name, early, settled)
		}
	}
}
