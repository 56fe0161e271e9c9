package cmd

import (
	"bytes"
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/p2pnet/p2pnet/cmd/internal/scenario"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/scripttest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// doorGame hosts at the address in its argument, and opens a door. Until there is a file
// called "mended" it only raises an event for that, which a late joiner never gets.
func doorGame() {
	s, err := p2pnet.Host(p2pnet.Config{Listen: os.Args[1]})
	must(err)
	w, err := world.New(s, world.Config{})
	must(err)
	_, err = w.Spawn(world.Spec{Kind: "door"}, func(door *world.Object, err error) {
		must(err)
		must(p2pnet.NewEvent[bool]("open").RaiseToAll(s, true))
		if _, err := os.Stat("mended"); err == nil {
			must(world.NewVar[bool](w, "open").Set(door, true))
		}
	})
	must(err)
	must(s.Run(context.Background()))
}

func writeFile(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestScenarioFailsUntilTheGameIsMended(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := writeFile(t, dir, "door.yaml", `peers:
  game: {role: host, exec: [door-game, {target}], sim: wifi}
  early: {script: [/await spawn kind=door 1m]}
  late:
    after: early
    script: |
      # The state has arrived by the first line.
      /await spawn kind=door vars.open=true 0s
`)
	junit, kept := filepath.Join(dir, "out", "junit.xml"), filepath.Join(dir, "kept")
	var report struct {
		Tests    int `xml:"tests,attr"`
		Failures int `xml:"failures,attr"`
		Cases    []struct {
			Name    string `xml:"name,attr"`
			Failure string `xml:"failure"`
		} `xml:"testsuite>testcase"`
	}
	run := func(status int) *scripttest.Process {
		p := mustRun(t, status, "scenario", path, "--junit", junit, "--artifacts", kept, "--json")
		text, _ := os.ReadFile(junit)
		if err := xml.Unmarshal(text, &report); err != nil || report.Tests != 3 || report.Failures != status {
			t.Fatalf("%v in\n%s", err, text)
		}
		return p
	}

	broken := run(exitFailed)
	mustContain(t, &broken.Stderr, "late failed at "+path+": line 8 (/await spawn kind=door vars.open=true 0s): no spawn event with")
	if c := report.Cases[2]; c.Name != "late" || !strings.Contains(c.Failure, "line 8") {
		t.Errorf("JUnit has %+v", c)
	}
	broken.Await("result", "peer=early", "status=passed")
	capture := broken.Await("result", "peer=late", "status=failed", "line=8").Get("captures.0")
	mustRun(t, exitDone, "inspect", capture, "--json").Await("capture", "complete=true")

	writeFile(t, dir, "mended", "")
	run(exitDone).Await("summary", "passed=3", "failed=0")
	if folders, _ := os.ReadDir(kept); len(folders) != 1 {
		t.Errorf("only the failure's folder should be kept, but there are %v", folders)
	}
}

func TestShippedScenariosPass(t *testing.T) {
	t.Parallel()
	paths, _ := filepath.Glob("../configs/scenarios/*.yaml")
	if len(paths) < 3 {
		t.Fatalf("found only %v", paths)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			mustRun(t, exitDone, "scenario", path, "--artifacts", t.TempDir())
		})
	}
}

func checkScenario(t testing.TB, dir, text string) error {
	out, ctx := ui.New(t.Context(), io.Discard, io.Discard)
	defer out.Flush()
	return scenario.Run(ctx, out, scenario.Options{Files: []string{writeFile(t, dir, "s.yaml", text)}, Check: true, Command: scratchCommand})
}

func TestMistakeInAScenarioIsNamedWithItsLine(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeFile(t, dir, "bo.txt", "\ufeff# Bo\r\n\r\nhi\r\n/spwan crate\r\n")
	const start = "peers:\n  ada: {role: host}\n  bo:\n" // so Bo's keys start on line 4
	for keys, want := range map[string]string{
		"scrpt: [hi]":                        `line 4: unknown key "scrpt"; did you mean "script"?`,
		"role: guest":                        `line 4: bad role "guest"`,
		"role: host":                         "line 3: ada is the host already",
		"migrate: true":                      `line 4: migrate needs "role: host"`,
		"bind: 0.0.0.0":                      "line 4: bind cannot be set",
		"password: #1":                       "line 4: password has no value",
		"start: 1s\nSTART: 2s":               `line 5: "START" is already set on line 4`,
		"start: 5":                           "line 4: bad start",
		"sim: wifi; bad":                     "line 4: bad sim",
		"{sim: delay=1ms,loss=2%}":           "line 4: unknown key \"loss=2%\"; inside braces",
		"role: bots\nbots: 999":              "line 5: bots must be from 1 to 256",
		"role: bots\nscript: [hi]":           "line 5: bots has no console",
		"after: cy":                          `line 4: there is no peer "cy"`,
		"after: bo":                          "line 4: bo would never start",
		"exec: [./missing]":                  "line 4: cannot run",
		"exec: p2pnet version | wc":          "line 4: exec has an open quote or",
		"exec: p2pnet version\nsim: wifi":    "line 4: the arguments need {target}",
		"exec: p2pnet version\nname: x":      "line 5: unknown key \"name\" for a peer with exec",
		"script:\n- hi\n- /await chat txt=a": `line 6: the event chat has no field "txt"`,
		"script: |\n  hi\n\n  /move 1 2":     "line 7: Y is missing",
		"script: >\n  hi\n  ho":              "line 4: > joins the lines",
		"script:\n- note: x":                 "line 5: expected one line of a script",
		"script: [/sim delay=1ms,loss=2%]":   "line 4: inside brackets",
		"script: [/sim fog]":                 "line 4: bad SPEC",
		"script:\n- /kill\n- /wait 1s\n- hi": "line 7: the peer is not running here",
		"script: [/quit, hi]":                "line 4: the peer is not running here",
		"script: [/kill cy]":                 `line 4: there is no peer "cy"`,
		"script: hello":                      "line 4: there is no script file",
		"script: bo.txt":                     "bo.txt: line 4: unknown command /spwan; did you mean /spawn?",
		"&loop {<<: *loop}":                  "line 4: << goes more than",
		"sim: wifi\nexit: *none":             "line 5: unknown anchor",
		"script:\n  - hi\n  - ho\n exit: 1":  "line 7: did not find expected key",
		"{exec: game {target}}":              "line 4: did not find expected",
		"\tsim: wifi":                        "line 4 has a tab",
	} {
		text := start + "    " + strings.ReplaceAll(keys, "\n", "\n    ") + "\n"
		for _, text := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
			if err := checkScenario(t, dir, text); exitStatus(err) != exitUsage || !strings.Contains(err.Error(), want) {
				t.Errorf("%q gives %v, want %s", keys, err, want)
			}
		}
	}
	for text, want := range map[string]string{
		"":                                   `it has no "peers"`,
		"peer: {}":                           `line 1: unknown key "peer"`,
		"peers: {bo: }":                      `no peer has "role: host"`,
		"peers: {../a: {role: host}}":        "line 1: a peer's name",
		start + "  Bo:\n":                    `line 4: "Bo" is already set`,
		start + "defaults: {pasword: x}":     `line 4: no peer takes the default "pasword"; did you mean "password"?`,
		start + "---\n" + start:              "line 5: a file holds one scenario",
		start + "  cy: {script: [/kill bo]}": "",
	} {
		if err := checkScenario(t, dir, text); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}

func TestNoFlagTakesAKeyOfAScenario(t *testing.T) {
	for _, name := range []string{"host", "join", "bots", "ping"} {
		keys := []string{"role", "exec", "start", "after", "exit", "wait"}
		if i := slices.IndexFunc(keys, func(key string) bool { return scratchCommand(name).Flag(key) != nil }); i >= 0 {
			t.Errorf("a scenario could not set %s --%s", name, keys[i])
		}
	}
}

func TestScenariosInTheManualHaveNoMistake(t *testing.T) {
	t.Parallel()
	blocks := regexp.MustCompile("(?s)```yaml\n([^`]*?peers:.*?)```").FindAllStringSubmatch(readDoc(t, "testing.md")+readDoc(t, "spec/scenarios.md"), -1)
	if len(blocks) < 2 {
		t.Fatalf("found %d", len(blocks))
	}
	for _, block := range blocks {
		if err := checkScenario(t, t.TempDir(), strings.ReplaceAll(block[1], "./game", "door-game")); err != nil {
			t.Error(err)
		}
	}
}

func FuzzScenarioFile(f *testing.F) {
	paths, _ := filepath.Glob("../configs/scenarios/*.yaml")
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		f.Add(text)
	}
	f.Add([]byte("x: &x {sim: bad, exit: 3}\ndefaults: {game: g}\npeers: {a: {role: host}, b: {<<: *x, exec: 'p2pnet \"{target}\"', script: [/sim off]}}"))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text []byte) {
		if err := checkScenario(t, dir, string(text)); err != nil && exitStatus(err) != exitUsage {
			t.Errorf("%s gives %v", bytes.TrimSpace(text), err)
		}
	})
}
