package cmd

import (
	"slices"
	"strings"
	"testing"

	"github.com/p2pnet/p2pnet/internal/btlab"
	"github.com/p2pnet/p2pnet/internal/scripttest"
)

// onAdapter runs a command line on one of the lab's adapters. The time-out allows for an emulated processor on a busy machine.
func onAdapter(t *testing.T, adapter, commandLine string) *scripttest.Process {
	t.Helper()
	cmd := program(append(strings.Fields(commandLine), "--adapter", adapter)...)
	cmd.Env = append(cmd.Environ(), "P2PNET_TIMEOUT=2m")
	return scripttest.Launch(t, cmd)
}

func TestBluetoothPlayersShareALobbyAndOutliveTheirHost(t *testing.T) {
	var players []*scripttest.Process
	names := []string{"Ada", "Bo", "Cy", "Di"}
	for _, name := range names {
		players = append(players, onAdapter(t, btlab.Adapter(t), "play --bluetooth --json --game chess --countdown 0 --name "+name))
	}
	awaitOneLobby(players...)
	for _, p := range players {
		p.Say("/ready")
	}
	for _, p := range players {
		p.Await("start")
	}
	// share has everyone see a message and an object of each player's.
	share := func(round string) {
		for i, p := range players {
			p.Say("%s from %s", round, names[i])
			p.Say("/spawn %s-%s 1 2 3", round, names[i])
		}
		for _, p := range players {
			for _, name := range names {
				p.Await("chat", "text="+round+" from "+name)
				p.Await("spawn", "kind="+round+"-"+name, "pos=[1,2,3]")
			}
		}
	}
	share("before")

	host := slices.IndexFunc(players, func(p *scripttest.Process) bool {
		return scripttest.FindEvent(sinceLastMerge(p), "listening") != nil
	})
	players[host].Say("/quit")
	players[host].MustExit(exitDone)
	players, names = slices.Delete(players, host, host+1), slices.Delete(names, host, host+1)
	heir := players[0].Await("host_changed").Get("host")
	for _, p := range players[1:] {
		p.Await("host_changed", "host="+heir)
	}
	share("after")

	// The heir advertises, and has kept the world.
	late := onAdapter(t, btlab.Adapter(t), "play --bluetooth --json --game chess")
	late.Await("connected", "host="+heir)
	for _, name := range names {
		late.Await("spawn", "kind=before-"+name)
	}
}

func TestBluetoothAndUDPPlayersJoinOneHost(t *testing.T) {
	hosts, bos := btlab.Adapter(t), btlab.Adapter(t)
	host := onAdapter(t, hosts, "host --bluetooth --json --name Ada --game chess --bind 127.0.0.1 --port 0")
	address := host.Await("listening").Get("address")
	browser := onAdapter(t, btlab.Adapter(t), "browse --bluetooth --json --for 0")
	target := browser.Await("session", "name=Ada", "game=chess", "players=1", "code~^bt:", "address~^bt:").Get("code")
	browser.Kill()

	bo := onAdapter(t, bos, "join "+target+" --json --game chess --bind 127.0.0.1")
	cy := scripttest.Launch(t, program("join", address, "--json", "--game", "chess", "--bind", "127.0.0.1"))
	for p, via := range map[*scripttest.Process]string{bo: "bluetooth", cy: "direct"} {
		p.Await("synced")
		p.Say("/stats")
		p.Await("stats", "via="+via)
	}
	onAdapter(t, bos, "ping "+target+" -c 1 --channel reliable --bind 127.0.0.1").MustExit(exitDone) // a tool beside a player
	bo.Say("hello")
	cy.Await("chat", "text=hello")

	second := onAdapter(t, hosts, "host --bluetooth --bind 127.0.0.1 --port 0")
	second.MustExit(exitFailed)
	second.AwaitText("choose another adapter")
}

func TestBluetoothFaultsAreExplained(t *testing.T) {
	adapter := btlab.Adapter(t)
	doctor := onAdapter(t, adapter, "doctor --bind 127.0.0.1")
	doctor.MustExit(exitDone)
	doctor.AwaitText(adapter + " is on, as bt:00:AA:01")

	btlab.SetBlocked(t, adapter, true)
	defer btlab.SetBlocked(t, adapter, false)
	for _, commandLine := range []string{"play --bluetooth", "doctor --bind 127.0.0.1"} {
		p := onAdapter(t, adapter, commandLine)
		p.MustExit(exitFailed)
		p.AwaitText("adapter is blocked")
		p.AwaitText("unblock")
	}
}

// No machine has this adapter, so the test never uses a real one.
func TestAMissingAdapterIsExplained(t *testing.T) {
	t.Parallel()
	for _, commandLine := range []string{
		"browse --bluetooth", "play --bluetooth", "host --bluetooth --bind 127.0.0.1 --port 0", "ping bt:00:00:5E:00:53:01 --bind 127.0.0.1",
	} {
		p := onAdapter(t, "none", commandLine)
		p.MustExit(exitFailed)
		mustContain(t, &p.Stderr, "Bluetooth", "hint:")
	}
}
