package cmd

import (
	"net/netip"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/p2pnet/p2pnet/internal/scripttest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

// TestScripts runs real processes. testdata/script/README.md says how to write one.
func TestScripts(t *testing.T) {
	testscript.Run(t, scriptParams("script", func() scripttest.Launcher { return scripttest.LaunchReal }))
}

// TestSimulatedScripts runs those that depend on timing or on unreliable messages.
func TestSimulatedScripts(t *testing.T) {
	var network *netsim.Network // of the script that is running, since they run one at a time
	params := scriptParams("simulated", func() scripttest.Launcher {
		network = netsim.NewNetwork()
		return func(t scripttest.Tester, _ *testscript.TestScript, args []string) *scripttest.Process {
			return simulation{t, network}.launch(args[1:]...)
		}
	})
	params.Cmds["isolate"] = func(_ *testscript.TestScript, _ bool, addresses []string) {
		network.Tap(func(from, to netip.AddrPort, _ []byte) bool {
			return slices.Contains(addresses, from.String()) == slices.Contains(addresses, to.String())
		})
	}
	testscript.RunT(inBubbles{t}, params)
}

func scriptParams(dir string, newLauncher func() scripttest.Launcher) testscript.Params {
	repo, err := filepath.Abs("..")
	must(err)
	return scripttest.Params(filepath.Join("testdata", dir), func(env *testscript.Env) scripttest.Launcher {
		env.Setenv("REPO", repo)
		return newLauncher()
	})
}

// inBubbles gives each script virtual time.
type inBubbles struct{ *testing.T }

func (inBubbles) Parallel()     {}
func (inBubbles) Verbose() bool { return testing.Verbose() }

func (b inBubbles) Run(name string, run func(testscript.T)) {
	b.T.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { run(inBubbles{t}) }) })
}
