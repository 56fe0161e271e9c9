// Command main is the test game as a program of its own, which is how it is built against the release.
package main

import "github.com/p2pnet/p2pnet/internal/mixed/game"

func main() { game.Main() }
