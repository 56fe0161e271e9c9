package main

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	modulePath = "github.com/p2pnet/p2pnet/"
	sessionDir = "pkg/p2pnet"
)

var (
	// sessionOnly packages are the protocol, which the others reach through Session and package system.
	sessionOnly = []string{sessionDir + "/internal/conn", sessionDir + "/internal/handshake"}
	testOnly    = []string{
		sessionDir + "/internal/vectors",
		"internal/btlab", "internal/doctest", "internal/natlab", "internal/sessiontest", "internal/soak", "internal/transports", "internal/voicetest",
		"internal/browsertest", "internal/lag/lagtest", "internal/scripttest", "internal/steamtest", "internal/mixed/game", "internal/mixed/game/main",
	}
	noLibraries = []string{"pkg/geom", "pkg/joincode", "pkg/voice", "pkg/voice/internal/enhance", "pkg/voice/internal/plug"}
)

// packageRows reads the table of packages in the manual. A bare name is a sibling of the path before it.
func packageRows(t *testing.T) map[string]int {
	t.Helper()
	page, err := os.ReadFile("docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	rows := map[string]int{}
	for row, cell := range regexp.MustCompile("(?m)^\\| `((?:pkg|internal)/[^|]*)`").FindAllStringSubmatch(string(page), -1) {
		names := strings.Split(cell[1], "`, `")
		for _, name := range names {
			if !strings.Contains(name, "/") {
				name = path.Join(path.Dir(names[0]), name)
			}
			rows[name] = row
		}
	}
	return rows
}

// libraryImports lists the imports of each package under pkg and internal, whatever the build tags, and without its tests'.
func libraryImports(t *testing.T) map[string][]string {
	t.Helper()
	imports := map[string][]string{}
	err := fs.WalkDir(os.DirFS("."), ".", func(name string, entry fs.DirEntry, err error) error {
		dir := path.Dir(name)
		if err == nil && dir == "." && entry.IsDir() && !slices.Contains([]string{".", "pkg", "internal"}, name) {
			return fs.SkipDir
		}
		if err != nil || dir == "." || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") ||
			strings.Contains(name, "/testdata/") || slices.Contains(testOnly, dir) {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		list := imports[dir]
		for _, spec := range file.Imports {
			list = append(list, strings.Trim(spec.Path.Value, `"`))
		}
		slices.Sort(list)
		imports[dir] = slices.Compact(list)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return imports
}

func TestImportsPointDownTheTableOfPackages(t *testing.T) {
	rows, imports := packageRows(t), libraryImports(t)
	for dir := range rows {
		if _, exists := imports[dir]; !exists {
			t.Errorf("docs/architecture.md lists %s, which does not exist", dir)
		}
	}
	for dir, list := range imports {
		row, listed := rows[dir]
		if !listed {
			t.Errorf("%s is missing from the table in docs/architecture.md", dir)
			continue
		}
		for _, imported := range list {
			target, ours := strings.CutPrefix(imported, modulePath)
			host, _, _ := strings.Cut(imported, "/")
			switch {
			case ours && rows[target] <= row:
				t.Errorf("%s imports %s, which is not below it in docs/architecture.md", dir, target)
			case ours && dir != sessionDir && slices.Contains(sessionOnly, target):
				t.Errorf("%s imports %s, but must use Session's public API", dir, target)
			case !ours && strings.Contains(host, ".") && slices.Contains(noLibraries, dir):
				t.Errorf("%s imports %s, but must do with the standard library", dir, imported)
			}
		}
	}
}

func TestBridgeNeedsNoTerminalOrFiles(t *testing.T) {
	for dir, list := range libraryImports(t) {
		for _, imported := range list {
			forbidden := imported == "os" || strings.HasPrefix(imported, "os/") || strings.Contains(imported, "spf13") || imported == "golang.org/x/term"
			if forbidden && strings.HasPrefix(dir, "internal/bridge") {
				t.Errorf("%s imports %s", dir, imported)
			}
		}
	}
}

func TestOnlyTheTagOpusBringsACodecLibrary(t *testing.T) {
	for tags, want := range map[string]bool{"": false, "opus": true} {
		list, err := exec.Command("go", "list", "-deps", "-tags", tags, ".").Output()
		if got := strings.Contains(string(list), "gopus"); err != nil || got != want {
			t.Errorf("with the tags %q: the library is there: %v, error %v", tags, got, err)
		}
	}
}

// purego makes a program dynamically linked, even without cgo.
func TestTheDefaultBinaryLoadsNoLibraryAtRunTime(t *testing.T) {
	list, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil || strings.Contains(string(list), "purego") {
		t.Errorf("the binary needs purego without the tag steam, or: %v", err)
	}
}
