// Package soak has only tests. They play whole games through the public API, on bad links and in virtual time,
// and hold each game to the promises of the manual.
//
// A seed chooses a game's settings and its rounds. In each round every player acts at random (actions_test.go)
// while something happens to the session, such as a crash of the host with an outage next to it (trouble_test.go).
// Then play stops, and the peers must come to agree (agree_test.go). A journal has recorded what each player did and
// who saw it when (journal_test.go), and the rules judge that record (rules_test.go).
//
//	P2PSOAK_SEEDS=500 go test ./internal/soak -timeout 0   # seeds 0 to 499
//	P2PSOAK_SEED=418 go test ./internal/soak -v            # one seed, with its history and the library's log
//
// A seed fixes the settings and the plan of each round. The goroutine scheduler decides which packets meet which
// losses, so a rare failure may need -count to show again.
package soak
