// Package mixed tests that this code and the release can share a session. README.md says how to add a case.
package mixed

import (
	"fmt"
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/p2pnet/p2pnet/cmd"
	"github.com/p2pnet/p2pnet/internal/mixed/game"
	"github.com/p2pnet/p2pnet/internal/scripttest"
	_ "github.com/p2pnet/p2pnet/pkg/voice/opus" // today's programs have it, as in a release build
)

// TestMain offers the test binary as the current programs, so that go test notices any change to their code.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"p2pnet-current":    func() { os.Exit(cmd.Main()) },
		"game-current":      game.Main,
		"print-environment": scripttest.PrintEnvironment,
	})
}

// TestMixed runs each script twice, so that each release plays each part.
func TestMixed(t *testing.T) {
	installRelease(t)
	t.Run("a=released", func(t *testing.T) { runScripts(t, "released", "current") })
	t.Run("a=current", func(t *testing.T) { runScripts(t, "current", "released") })
}

func runScripts(t *testing.T, a, b string) {
	params := scripttest.Params("testdata", func(env *testscript.Env) scripttest.Launcher {
		env.Setenv("a", "p2pnet-"+a)
		env.Setenv("b", "p2pnet-"+b)
		env.Setenv("game_a", "game-"+a)
		env.Setenv("game_b", "game-"+b)
		env.Setenv("P2PNET_BIND", "127.0.0.1")
		return scripttest.LaunchReal
	})
	params.Condition = func(condition string) (bool, error) {
		if condition != "a-released" {
			return false, fmt.Errorf("unknown condition %q", condition)
		}
		return a == "released", nil
	}
	testscript.Run(t, params)
}
