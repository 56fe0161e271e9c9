//go:build !steam

package cmd

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/p2pnet/p2pnet/internal/scripttest"
)

func TestABuildWithoutSteamSaysHowToGetIt(t *testing.T) {
	testscript.Run(t, scriptParams("nosteam", func() scripttest.Launcher { return scripttest.LaunchReal }))
}
