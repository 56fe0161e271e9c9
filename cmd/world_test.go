package cmd

import (
	"bytes"
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/internal/scripttest"
	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// hostGame runs a game that the program knows nothing about, and returns its address.
func hostGame(t *testing.T, build func(*p2pnet.Session)) string {
	t.Helper()
	s, err := p2pnet.Host(p2pnet.Config{Name: "Ada", Game: "unknown", Listen: "127.0.0.1:0"})
	if err != nil {
		t.Fatal(err)
	}
	build(s)
	stop := (&network.Visit{Session: s}).KeepUpdating()
	t.Cleanup(func() {
		stop()
		s.Close()
	})
	return s.LocalAddr().String()
}

func provide(s *p2pnet.Session, name string, data []byte, err error) {
	must(s.Provide(name, p2pnet.Provider{Save: func(p2pnet.Viewer) ([]byte, error) { return data, err }}))
}

func TestDumpShowsAnyGamesState(t *testing.T) {
	t.Parallel()
	type item struct {
		Name  string
		Count int
	}
	address := hostGame(t, func(s *p2pnet.Session) {
		w, err := world.New(s, world.Config{})
		must(err)
		_, err = w.Register("gate", world.Spec{
			Kind: "door", Pose: geom.Pose{Rot: geom.AxisAngle(geom.Vec3{Y: 1}, math.Pi/2)},
			Vars: []world.Initial{
				world.NewList[item](w, "loot").Initial(item{"key", 2}),
				world.NewVar[float64](w, "reach").Initial(math.Inf(1)),
				world.NewVar[int](w, "code", world.OwnerReads).Initial(1234),
			},
		})
		must(err)
		provide(s, "score", []byte("\xa1\x63red\x03"), nil)
		provide(s, "motd", []byte("hi\x1b[2J there"), nil)
		provide(s, "terrain", []byte{0xff, 0xfe, 0}, nil)
		provide(s, "weather", nil, errors.New("no\nclouds"))
	})
	file := filepath.Join(t.TempDir(), "game.snap")
	dump := mustRun(t, exitDone, "dump-snapshot", address, "--bind", "127.0.0.1", "--json", "--out", file)
	dump.Await("snapshot", "objects.0.name=gate", `objects.0.vars={"loot":[{"Count":2,"Name":"key"}],"reach":"+Inf"}`,
		"providers.1.name=score", "providers.1.bytes=6", "providers.1.value.red=3", "providers.2.data~^hi",
		"providers.3.data_base64=//4A", "providers.4.error~clouds")

	text := mustRun(t, exitDone, "dump-snapshot", "--file", file)
	mustContain(t, &text.Stdout, `{"red":3}`, `hi\x1b[2J there`, "fffe00", `failed: no\nclouds`, "door  gate  1      0 0 0     90°")

	restored, _ := loopbackHost(t, "--restore", file)
	restored.Await("spawn", "kind=door", "vars.loot.0.Name=key")
	restored.AwaitText(`provider "score" in ` + file + " is left out")
}

func TestToolsSayWhenAGameHasNoWorld(t *testing.T) {
	t.Parallel()
	address := hostGame(t, func(*p2pnet.Session) {})
	file := filepath.Join(t.TempDir(), "empty.snap")
	mustContain(t, &mustRun(t, exitDone, "dump-snapshot", address, "--bind", "127.0.0.1", "--out", file).Stdout, "no providers")
	mustContain(t, &mustRun(t, exitUsage, "host", "--bind", "127.0.0.1", "--port", "0", "--restore", file).Stderr, "holds no world")
	mustContain(t, &mustRun(t, exitFailed, "watch", address, "--bind", "127.0.0.1").Stderr, "no world")
	mustContain(t, &mustRun(t, exitFailed, "bots", address, "--bind", "127.0.0.1", "--game", "unknown").Stderr, "no world")

	joiner := program("join", address, "--bind", "127.0.0.1", "--game", "unknown", "--exit-on-eof")
	joiner.Stdin = strings.NewReader("/spawn box\n")
	p := scripttest.Launch(t, joiner)
	p.MustExit(exitDone)
	mustContain(t, &p.Stderr, "the host's game has no world\n")
}

func TestDumpShowsProgressOnASlowLink(t *testing.T) {
	t.Parallel()
	address := hostGame(t, func(s *p2pnet.Session) { provide(s, "map", sessiontest.Noise(1, 256<<10), nil) })
	dump := mustRun(t, exitDone, "dump-snapshot", address, "--bind", "127.0.0.1", "--sim", "rate=1mbit")
	mustContain(t, &dump.Stderr, "Receiving the snapshot: ", "of 256.0 KiB)")
	mustContain(t, &dump.Stdout, "256.0 KiB")
}

func TestDamagedSnapshotFileIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "game.snap")
	must((&p2pnet.Snapshot{Sections: []p2pnet.Section{{Name: world.Section, Data: []byte("sound as a file, but no world")}}}).WriteFile(path))
	whole, err := os.ReadFile(path)
	must(err)
	for cause, data := range map[string][]byte{
		"is empty":       nil,
		"cut short":      whole[:len(whole)-5],
		"checksum":       bytes.Replace(whole, []byte("sound"), []byte("round"), 1),
		"copied as text": bytes.ReplaceAll(whole, []byte("\r\n"), []byte("\n")),
		"invalid world":  whole,
	} {
		must(os.WriteFile(path, data, 0o600))
		for _, args := range [][]string{{"dump-snapshot", "--file"}, {"host", "--bind", "127.0.0.1", "--port", "0", "--restore"}} {
			p := mustRun(t, exitUsage, append(args, path)...)
			mustContain(t, &p.Stderr, cause, "game.snap")
			if p.Stdout.String() != "" {
				t.Errorf("%s: printed results: %v", cause, p)
			}
		}
	}
}

func TestBudgetTakesUnits(t *testing.T) {
	for text, want := range map[string]int{"0": 0, "6000": 6000, "6KB": 6000, "6 kb/s": 6000, "1.5KiB": 1536, "2MB": 2e6} {
		if got, err := parseBudget(text); err != nil || got != want {
			t.Errorf("%s: got %d, %v", text, got, err)
		}
	}
	for _, text := range []string{"KB", "6", "-6KB", "NaN", "inf", "1mbit", "6GB"} {
		if got, err := parseBudget(text); err == nil {
			t.Errorf("%s: got %d", text, got)
		}
	}
}

func FuzzBudget(f *testing.F) {
	f.Add("1.5KiB/s")
	f.Fuzz(func(t *testing.T, text string) {
		if budget, err := parseBudget(text); err == nil && budget < 0 {
			t.Errorf("got the budget %d", budget)
		}
	})
}
