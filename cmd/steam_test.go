//go:build steam

package cmd

import (
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/p2pnet/p2pnet/internal/scripttest"
	"github.com/p2pnet/p2pnet/internal/steamtest"
)

// TestSteamScripts runs real processes on the stand-in for Steam. Its scripts have one more command:
//
//	steam NAME account      adds a user; $NAME_lib is its library, and $NAME_id its address
//	steam NAME loses N      it loses N% of what it sends
//	steam NAME is CONDITION starts a steamtest.Condition
//	steam NAME accepts      it accepts an invitation
//	steam NAME counted KEY… its last shutdown reported more than 0 of each
func TestSteamScripts(t *testing.T) {
	scripts, err := filepath.Glob("testdata/steam/*.txtar")
	if err != nil || len(scripts) == 0 {
		t.Fatal("no scripts", err)
	}
	for _, script := range scripts {
		params := scriptParams("steam", func() scripttest.Launcher { return scripttest.LaunchReal })
		params.Dir, params.Files = "", []string{script}
		params.Cmds["steam"] = steamUsers{steamtest.New(t), map[string]*steamtest.Account{}}.command
		testscript.Run(t, params)
	}
}

type steamUsers struct {
	network  *steamtest.Network
	accounts map[string]*steamtest.Account
}

func (u steamUsers) command(ts *testscript.TestScript, _ bool, args []string) {
	name, verb, args := args[0], args[1], args[2:]
	switch account := u.accounts[name]; verb {
	case "account":
		account = u.network.Account(name)
		u.accounts[name] = account
		ts.Setenv(name+"_lib", account.Library)
		ts.Setenv(name+"_id", account.Target())
	case "loses":
		percent, err := strconv.Atoi(args[0])
		ts.Check(err)
		account.Lose(percent)
	case "is":
		account.Set(steamtest.Condition(args[0]))
	case "accepts":
		if !account.AcceptInvitation() {
			ts.Fatalf("%s has no invitation", name)
		}
	case "counted":
		r := account.Report()
		for _, key := range args {
			if map[string]int{"released": r.Released, "lost": r.Lost, "failures": r.Failures}[key] == 0 {
				ts.Fatalf("%s counted no %s: %+v", name, key, r)
			}
		}
	default:
		ts.Fatalf("steam has no verb %s", verb)
	}
}
