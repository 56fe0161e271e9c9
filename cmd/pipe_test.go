package cmd

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/p2pnet/p2pnet/internal/scripttest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

func TestPythonProgramAnswersAGoGameAndProvidesItsState(t *testing.T) {
	t.Parallel()
	python, err := exec.Command("python3", "-c", "import sys; print(sys.executable, end='')").Output()
	if err != nil {
		t.Skip("needs python3")
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	var games sync.WaitGroup
	defer games.Wait()
	defer cancel()
	saved := filepath.Join(t.TempDir(), "shop.save")
	open := func() (*scripttest.Process, string) {
		shop := scripttest.Launch(t, exec.Command(string(python), "-W", "error", "../examples/pipe/shop.py", "--bind", "127.0.0.1", "--port", "0", "--save", saved))
		return shop, shop.Await("listening").Get("address")
	}
	shop, address := open()

	// join plays as a Go game does, and returns the stock that it was given.
	join := func() (s *p2pnet.Session, stock map[string]int) {
		s, err := p2pnet.Join(ctx, address, p2pnet.Config{Listen: "127.0.0.1:0", Payload: "ticket"})
		shop.Check(err)
		t.Cleanup(func() { s.Close() })
		shop.Check(s.Provide("stock", p2pnet.Provider{Load: func(data []byte, _ p2pnet.Source) error { return cbor.Unmarshal(data, &stock) }}))
		shop.Check(p2pnet.NewCall[struct{}, int]("tip").Handle(s, func(p2pnet.PeerID, struct{}) (int, error) { return 3, nil }))
		shop.Until("the snapshot", func() bool { s.Update(); return s.Synced() })
		games.Go(func() { _ = s.Run(ctx) })
		return s, stock
	}
	mustContain(t, mustRun(t, exitRefused, "join", address, "--bind", "127.0.0.1"), "no ticket")
	watcher := scripttest.Launch(t, program("join", address, "--bind", "127.0.0.1", "--json", "--join-payload", "ticket"))
	watcher.Await("synced")

	buy := p2pnet.NewCall[string, struct{ Left int }]("buy")
	game, _ := join()
	if got, err := buy.Do(ctx, game, game.HostID(), "rope"); err != nil || got.Left != 4 {
		t.Fatalf("got %v, %v", got, err)
	}
	watcher.Await("chat", "text=Thanks for the 3 coins")
	_, err = buy.Do(ctx, game, game.HostID(), "moon")
	if refusal, ok := errors.AsType[*p2pnet.RemoteError](err); !ok || refusal.Message != "sold out" {
		t.Errorf("got %v", err)
	}
	if _, stock := join(); stock["rope"] != 4 || stock["sword"] != 1 {
		t.Errorf("a late joiner got %v", stock)
	}

	watcher.Say(`{"cmd":"call","name":"buy","value":"rope"}`)
	watcher.Await("ok", "value.Left=3")
	watcher.Say("bye")
	shop.MustExit(exitDone)
	shop, address = open()
	if _, stock := join(); stock["rope"] != 3 {
		t.Errorf("after a restart, a joiner got %v", stock)
	}
	watcher = scripttest.Launch(t, program("join", address, "--bind", "127.0.0.1", "--join-payload", "ticket"))
	watcher.Say("bye")
	shop.MustExit(exitDone)
}

func TestConcurrentCommandsOverlapAndFinishBeforeTheEndOfInput(t *testing.T) {
	t.Parallel()
	host, _ := loopbackHost(t, "--concurrent")
	host.Say(`{"cmd":"handle","name":"me"}`)
	host.Say(`{"ref":"asked","cmd":"call","name":"me"}`)
	host.Say(`{"cmd":"answer","call":%s,"value":7}`, host.Await("call").Get("call"))
	host.Await("ok", "ref=asked", "value=7")

	script := filepath.Join(t.TempDir(), "script")
	host.Check(os.WriteFile(script, []byte(`{"ref":"slow","cmd":"wait","duration_ms":200}`+"\n/clock\n"), 0o666))
	output := mustRun(t, exitDone, "host", "--bind", "127.0.0.1", "--port", "0", "--json", "--concurrent", "--exit-on-eof", "--script", script).Output()
	if clock, slow := strings.Index(output, `"event":"clock"`), strings.Index(output, `"event":"ok","ref":"slow"`); clock < 0 || slow < clock {
		t.Errorf("got %s", output)
	}
}
