package doctest

import (
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const root = "../.."

// block is some Go in a page of the manual.
type block struct {
	page string
	line int
	code string
}

func (b block) isProgram() bool { return regexp.MustCompile(`(?m)^package main$`).MatchString(b.code) }

// located makes errors point into the page.
func (b block) located() string { return fmt.Sprintf("\n//line /%s:%d\n%s", b.page, b.line, b.code) }

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// blocks returns the programs, or else the fragments, of the pages that match the patterns.
func blocks(t *testing.T, programs bool, patterns ...string) []block {
	t.Helper()
	fenced := regexp.MustCompile("(?ms)^ *```go\n(.*?)^ *```$")
	var found []block
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(filepath.Join(root, pattern))
		for _, path := range paths {
			page, text := strings.TrimPrefix(filepath.ToSlash(path), root+"/"), read(t, path)
			for _, at := range fenced.FindAllStringSubmatchIndex(text, -1) {
				if b := (block{page, 1 + strings.Count(text[:at[2]], "\n"), text[at[2]:at[3]]}); b.isProgram() == programs {
					found = append(found, b)
				}
			}
		}
	}
	dependOnLibrary(t)
	if len(found) == 0 {
		t.Fatal("no Go code in", patterns)
	}
	return found
}

// dependOnLibrary lists the library's directories, so that "go test" forgets a cached pass when a file in one changes.
func dependOnLibrary(t *testing.T) {
	t.Helper()
	if err := filepath.WalkDir(root+"/pkg", func(_ string, _ os.DirEntry, err error) error { return err }); err != nil {
		t.Fatal(err)
	}
}

var manual = []string{"*.md", "docs/*.md", "docs/spec/*.md", "examples/*.md"}

// checker type-checks fragments against the real packages, with the names in testdata/scope.go.
type checker struct {
	scope    string
	files    *token.FileSet
	packages types.Importer
}

func newChecker(t *testing.T) checker {
	t.Helper()
	// With -e, because scope.go uses few of its imports.
	out, err := exec.Command("go", "list", "-e", "-export", "-deps", "-f", "{{.ImportPath}}={{.Export}}", "testdata/scope.go").Output()
	if err != nil {
		t.Fatal(err)
	}
	exports := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), "=")
		exports[path] = file
	}
	files := token.NewFileSet()
	open := func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) }
	return checker{read(t, "testdata/scope.go"), files, importer.ForCompiler(files, "gc", open)}
}

// check takes a fragment as statements or, failing that, as declarations. It forgives only unused names.
func (c checker) check(b block) error {
	file, err := parser.ParseFile(c.files, "scope.go", c.scope+"func _() {"+b.located()+"}", 0)
	if err != nil {
		var asDeclarations error
		if file, asDeclarations = parser.ParseFile(c.files, "scope.go", c.scope+b.located(), 0); asDeclarations != nil {
			return err
		}
	}
	var faults []error
	cfg := types.Config{Importer: c.packages, Error: func(err error) {
		if text := err.Error(); !strings.Contains(text, "and not used") && !strings.Contains(text, "missing function body") {
			faults = append(faults, err)
		}
	}}
	_, _ = cfg.Check("manual", c.files, []*ast.File{file}, nil) // Error has seen it
	return errors.Join(faults...)
}

func TestFragmentsFitTheAPI(t *testing.T) {
	t.Parallel()
	c := newChecker(t)
	for _, b := range blocks(t, false, manual...) {
		if err := c.check(b); err != nil {
			t.Errorf("%v\n(names that stand for the reader's own code go in testdata/scope.go)", err)
		}
	}
	for _, wrong := range []string{"s.NoSuchMethod()", "s.Kick(peer)", "s.SetOpen(1)", "p2pnet.Config{}", "if {"} {
		if c.check(block{"wrong.md", 1, wrong + "\n"}) == nil {
			t.Errorf("the check lets %s pass", wrong)
		}
	}
}

// TestProgramsRun builds every whole program, and plays it against itself on loopback.
func TestProgramsRun(t *testing.T) {
	t.Parallel()
	scripts := map[string][]func(t *testing.T, program string){
		"README.md":        {exchangeHits},
		"docs/tutorial.md": {greet, walkAbout},
	}
	for _, b := range blocks(t, true, manual...) {
		if len(scripts[b.page]) == 0 {
			t.Fatalf("%s:%d: this program needs a script", b.page, b.line)
		}
		script := scripts[b.page][0]
		scripts[b.page] = scripts[b.page][1:]
		t.Run(fmt.Sprint(filepath.Base(b.page), ":", b.line), func(t *testing.T) {
			t.Parallel()
			source := filepath.Join(t.TempDir(), "main.go")
			if err := os.WriteFile(source, []byte(b.located()), 0o600); err != nil {
				t.Fatal(err)
			}
			script(t, Build(t, source))
		})
	}
	for page, left := range scripts {
		if len(left) > 0 {
			t.Errorf("%s has lost a program", page)
		}
	}
}

func exchangeHits(t *testing.T, program string) {
	host, guest := StartPair(t, program)
	host.Await("peer 2 hits for 25")
	guest.Await("peer 2 hits for 25")
}

func greet(t *testing.T, program string) {
	host, guest := StartPair(t, program)
	host.Await(`peer 2 says "hello"`)
	guest.Await(`peer 1 says "hello"`)
}

// walkAbout has both start in the corner, where 2 covers 1, and end on one row. Then the guest comes back, twice.
func walkAbout(t *testing.T, program string) {
	host := Start(t, program, "host", "127.0.0.1:0", "ada")
	code := host.Await(`code: (\w{10})\b`)[1]
	guest := Start(t, program, "join", code, "bo")
	guest.Await(`^\|2`)
	guest.Type("sdddd")
	host.Await(`^\|\.{4}2`)
	host.Type("sdd")
	guest.Await(`^\|\.\.1\.2`)
	guest.Type("q")
	if code := guest.Wait(); code != 0 {
		t.Errorf("the guest exits with %d", code)
	}
	host.Await(`^\|\.\.1\.+\|`)

	guest = Start(t, program, "join", code, "bo")
	guest.Await(`^\|\.\.1\.3\.+\|`)
	if err := guest.cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	guest = Start(t, program, "join", code, "bo")
	guest.Await(`^\|\.\.1\.3\.+\|`)
	guest.Type("dd")
	host.Await(`^\|\.\.1\.{3}3\.+\|`)
}
