package interop

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/p2pnet/p2pnet/pkg/geom"
)

var stressRuns = flag.Int("stress", 2, "how often to run the garbage-collection stress under each runtime")

func TestSessionsBetweenCSharpPeers(t *testing.T) {
	t.Parallel()
	underEachRuntime(t, func(t *testing.T, runtime, checks string) {
		output, err := command(t, runtime, checks, "check").CombinedOutput()
		if err != nil || !strings.Contains(string(output), "ok ") {
			t.Fatalf("%v\n%s", err, output)
		}
	})
}

func TestUnloadingScriptsFreesThePort(t *testing.T) {
	t.Parallel()
	start(t, "mono", assembly(t, "mono", "Checks"), "reload").succeeds(t)
}

func TestGarbageCollectionStress(t *testing.T) {
	underEachRuntime(t, func(t *testing.T, runtime, checks string) {
		var failures int
		for run := range *stressRuns {
			output, err := command(t, runtime, checks, "stress").CombinedOutput()
			if err != nil {
				failures++
				t.Errorf("run %d: %v\n%.2000s", run, err, output)
			} else if run == 0 {
				t.Logf("the first run: %s", output)
			}
		}
		t.Logf("%d of %d runs failed", failures, *stressRuns)
	})
}

func TestTheExamplesAvatarWalksInACircle(t *testing.T) {
	t.Parallel()
	example := start(t, "dotnet", assembly(t, "dotnet", "Avatar"), "Ada", "host", "127.0.0.1:0")
	g := newGame(t, join(t, strings.TrimPrefix(example.line(t), "Join code: ")))
	var first geom.Vec3
	until(t, g.session, "a metre's walk", func() bool {
		at := g.world.Avatar(1).Pose().Pos
		if first.Len() < 4.9 {
			first = at
		}
		return at.Len() > 4.9 && at.Sub(first).Len() > 1
	})
	must(t, example.cmd.Process.Signal(os.Interrupt))
	until(t, g.session, "the handover", g.session.IsHost)
	example.succeeds(t)
}

// Unity ignores a file without a .meta file in a package that it has downloaded, and cannot add one there.
func TestUnityFindsAMetaFileForEveryFile(t *testing.T) {
	t.Parallel()
	top, _ := filepath.Glob("../csharp/*")
	sources, _ := filepath.Glob("../csharp/Runtime/*")
	if len(sources) == 0 {
		t.Fatal("found no sources")
	}
	owners := map[string]string{}
	for _, path := range append(top, sources...) {
		described, isMeta := strings.CutSuffix(path, ".meta")
		if _, err := os.Stat(described); err != nil {
			t.Errorf("%s describes nothing", path)
		}
		if isMeta || strings.HasSuffix(path, "~") {
			continue
		}
		meta, _ := os.ReadFile(path + ".meta")
		guid := regexp.MustCompile(`(?m)^guid: [0-9a-f]{32}$`).FindString(string(meta))
		if guid == "" || owners[guid] != "" {
			t.Errorf("%s needs a .meta file like its neighbours', with a new random guid", path)
		}
		owners[guid] = path
	}
}
