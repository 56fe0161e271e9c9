package cmd

import (
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/p2pnet/p2pnet/internal/scripttest"
)

// TestMain puts the program on PATH as p2pnet, built with the tests' own tags and race detector.
func TestMain(m *testing.M) {
	testscript.Main(isolated{m}, map[string]func(){
		"p2pnet":            func() { os.Exit(Main()) },
		"door-game":         doorGame,
		"print-environment": scripttest.PrintEnvironment,
	})
}

// isolated runs the tests where none of the user's settings reach them.
type isolated struct{ *testing.M }

func (m isolated) Run() int {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "P2PNET_") || name == "NO_COLOR" {
			must(os.Unsetenv(name))
		}
	}
	for name, value := range map[string]string{
		"P2PNET_CONFIG": os.DevNull, "P2PNET_CONNECT_TIMEOUT": scripttest.LongJoin, "TERM": "xterm", "GORACE": "atexit_sleep_ms=0",
	} {
		must(os.Setenv(name, value))
	}
	return m.M.Run()
}
