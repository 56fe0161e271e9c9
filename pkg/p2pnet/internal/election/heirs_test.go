package election

import (
	"math/rand/v2"
	"testing"
)

func randomPlayer(random *rand.Rand) Player {
	some := func(of Networks) Networks { return of & Networks(random.IntN(8)|random.IntN(8)) }
	p := Player{Away: random.IntN(8) == 0, HoldsState: random.IntN(4) > 0, HasAddress: random.IntN(8) > 0}
	p.Possible.Dials = Networks(random.IntN(8))
	p.Possible.Listens = some(p.Possible.Dials)
	p.Likely = Reach{some(p.Possible.Dials), some(p.Possible.Listens)}
	return p
}

// A majority means one host only if every heir counts among the same voters.
func TestEveryVoterCanReachEveryHeir(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		players := make([]Player, 1+random.IntN(6))
		for i := range players {
			players[i] = randomPlayer(random)
		}
		standings := make([]Standing, len(players))
		if !Rank(players, standings) {
			continue
		}
		present := false
		for heir, p := range players {
			if standings[heir] != Heir {
				continue
			}
			present = present || !p.Away
			for voter, v := range players {
				if reaches := voter == heir || v.Possible.Dials&p.Possible.Listens != 0; reaches == (standings[voter] == Stranded) {
					t.Fatalf("player %d and heir %d, of %+v with standings %v", voter, heir, players, standings)
				}
			}
		}
		if !present {
			t.Fatalf("no heir is present among %+v, with standings %v", players, standings)
		}
	}
}
