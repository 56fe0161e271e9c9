package main

import (
	"testing"

	"github.com/p2pnet/p2pnet/internal/doctest"
)

func TestChat(t *testing.T) {
	chat := doctest.Build(t, ".")

	t.Run("lines cross and stay text", func(t *testing.T) {
		host, guest := doctest.StartPair(t, chat)
		guest.Type("héllo\n")
		host.Await(`^peer 2: "héllo"$`)
		host.Type("\x1b[2Jbye\n")
		host.Stdin.Close()
		guest.Await(`^peer 1: "\\x1b\[2Jbye"$`)
		if h, g := host.Wait(), guest.Wait(); h != 0 || g != 0 {
			t.Errorf("the host exits with %d and the guest with %d", h, g)
		}
	})
	t.Run("no arguments", func(t *testing.T) {
		p := doctest.Start(t, chat)
		p.Await("usage: chat host")
		if p.Wait() == 0 {
			t.Error("it exits with 0")
		}
	})
}
