package election

// Networks is a set of networks, one bit each.
type Networks uint64

// Reach is how one player can get to others, and they to it.
type Reach struct {
	Dials   Networks
	Listens Networks // those on which the others are told where to find it
}

// Player is what a host knows of one of the others when it ranks its heirs.
type Player struct {
	// Possible is all that may work, and Likely the part that there is evidence for.
	// A player who came over Steam may have a UDP socket, but it may well be behind a router that lets nobody in.
	Possible, Likely Reach

	Away       bool
	HoldsState bool // as host it would keep all of the session's state
	HasAddress bool
}

// Standing is a player's part in a change of host.
type Standing uint8

// The standings.
const (
	// Heir is in the succession.
	Heir Standing = iota
	// Reserve could host, but fewer can reach it than the heirs. It stands only when no heir has taken over in time.
	Reserve
	// Unfit would drop some of the session's state.
	Unfit
	// Stranded can reach no heir. It has no vote, and does not count towards the majority.
	Stranded
)

// Rank gives each player its standing. It reports false if nobody who could host is present.
//
// All heirs are reached by the same players. So there is one electorate, and any two majorities
// of it share a voter, even when the session has groups that cannot reach each other.
func Rank(players []Player, standings []Standing) bool {
	ps := ranking(players)
	best := ps.mostReachable()
	if best < 0 {
		return false
	}
	fitHeir := false
	for i, p := range ps {
		switch {
		case !ps.follows(i, best):
			standings[i] = Stranded
		case !ps.sameFollowers(i, best):
			standings[i] = Reserve
		default:
			standings[i] = Heir
			fitHeir = fitHeir || p.HoldsState && p.HasAddress && !p.Away
		}
	}
	for i, p := range ps {
		if fitHeir && !p.HoldsState && standings[i] != Stranded {
			standings[i] = Unfit
		}
	}
	ps.preferLikely(standings)
	return true
}

type ranking []Player

func (ps ranking) follows(player, heir int) bool {
	return player == heir || ps[player].Possible.Dials&ps[heir].Possible.Listens != 0
}

func (ps ranking) sameFollowers(a, b int) bool {
	if listens := ps[a].Possible.Listens; listens != 0 && listens == ps[b].Possible.Listens {
		return true
	}
	for i := range ps {
		if ps.follows(i, a) != ps.follows(i, b) {
			return false
		}
	}
	return true
}

// followers counts those who can reach heir, itself included.
func (ps ranking) followers(heir int, reach func(*Player) Reach) int {
	listens, n := reach(&ps[heir]).Listens, 0
	for i := range ps {
		if i == heir || reach(&ps[i]).Dials&listens != 0 {
			n++
		}
	}
	return n
}

func possible(p *Player) Reach { return p.Possible }
func likely(p *Player) Reach   { return p.Likely }

// mostReachable returns the present player whom most can reach, or -1. Of equals it takes the first that holds the state.
func (ps ranking) mostReachable() int {
	best, most := -1, 0
	for i, p := range ps {
		if p.Away || p.Possible.Dials == 0 {
			continue
		}
		n := most
		if best < 0 || p.Possible != ps[best].Possible { // most sessions have one kind of player, which is counted once
			n = ps.followers(i, possible)
		}
		if n > most || n == most && p.HoldsState && !ps[best].HoldsState {
			best, most = i, n
		}
	}
	return best
}

// preferLikely puts in reserve the heirs whom fewer are likely to reach than another who is present.
func (ps ranking) preferLikely(standings []Standing) {
	var last Reach
	most, n := 0, 0
	count := func(i int) int {
		if n == 0 || ps[i].Likely != last {
			last, n = ps[i].Likely, ps.followers(i, likely)
		}
		return n
	}
	for i, p := range ps {
		if standings[i] == Heir && !p.Away {
			most = max(most, count(i))
		}
	}
	for i := range ps {
		if standings[i] == Heir && count(i) < most {
			standings[i] = Reserve
		}
	}
}
