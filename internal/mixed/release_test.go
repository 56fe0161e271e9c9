package mixed

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// releasedCommit is the release that this code must share a session with.
const releasedCommit = "854ffce6435c129d008ca566eeb7fdbf09ccf177"

// installRelease puts p2pnet-released and game-released on PATH until the test ends.
func installRelease(t *testing.T) {
	t.Helper()
	source, bin := releasedSource(t), t.TempDir()
	build := func(name string, args ...string) {
		if runtime.GOOS == "windows" {
			name += ".exe"
		}
		args = append([]string{"build", "-buildvcs=false", "-ldflags=-w", "-o", filepath.Join(bin, name)}, args...)
		_, err := output(source, "go", args...)
		check(t, err)
	}
	build("p2pnet-released", ".")
	build("game-released", "-tags=released", "-overlay", gameOverlay(t, source), "./internal/mixed/game/main")
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
}

// releasedSource returns a folder with the release's files, and skips the test if git does not have them.
// The folder is kept between runs, because Go's build cache knows a package by its path.
func releasedSource(t *testing.T) string {
	t.Helper()
	archive, err := output("../..", "git", "archive", "--format=zip", releasedCommit)
	if err != nil {
		t.Skipf("the released commit is not in this checkout's git history (in a shallow clone, run git fetch --unshallow): %v", err)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = t.TempDir()
	}
	source := filepath.Join(cache, "p2pnet", "release-"+releasedCommit)
	if exists(source) {
		return source
	}

	// The folder gets its name only once it is complete, since a run may be interrupted or race with another.
	check(t, os.MkdirAll(filepath.Dir(source), 0o755))
	partial, err := os.MkdirTemp(filepath.Dir(source), "partial-")
	check(t, err)
	defer func() { check(t, os.RemoveAll(partial)) }()
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	check(t, err)
	check(t, os.CopyFS(partial, files))
	if err := os.Rename(partial, source); !exists(source) {
		t.Fatal(err)
	}
	return source
}

// gameOverlay writes a file for go build's -overlay flag, which adds today's test game to the release's source.
func gameOverlay(t *testing.T, source string) string {
	t.Helper()
	files, err := filepath.Glob("game/*.go")
	check(t, err)
	replace := map[string]string{}
	for _, file := range append(files, "game/main/main.go") {
		replace[filepath.Join(source, "internal/mixed", file)], err = filepath.Abs(file)
		check(t, err)
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": replace})
	check(t, err)
	name := filepath.Join(t.TempDir(), "overlay.json")
	check(t, os.WriteFile(name, overlay, 0o600))
	return name
}

// output runs a program in dir. Its error holds what the program wrote to stderr.
func output(dir, program string, args ...string) ([]byte, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	stdout, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%v: %w\n%s", cmd, err, exit.Stderr)
	}
	return stdout, err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
