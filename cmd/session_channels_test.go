package cmd

import (
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/p2pnet/p2pnet/internal/scripttest"
	"github.com/p2pnet/p2pnet/internal/voicetest"
	"github.com/p2pnet/p2pnet/pkg/voice"
)

func TestChannelIsHeardByItsMembersAlone(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		simulated := newSimulation(t)
		address := simulated.launch("host", "--json", "--bind", "127.0.0.1", "--dedicated").Await("listening").Get("address")
		join := func(input, output string, commands ...string) *scripttest.Process {
			p := simulated.launch(slices.Concat([]string{"join", address, "--vad", "ptt", "--voice-input", input, "--voice-output", output}, voiceFlags)...)
			p.Await("synced")
			for _, command := range commands {
				p.Say(command)
			}
			return p
		}
		far, near := filepath.Join(t.TempDir(), "far.wav"), filepath.Join(t.TempDir(), "near.wav")
		speaker := join(saveSound(t, slices.Repeat(voicetest.Vowels(1, 140), 5), voice.SampleRate), "none", "/spawn avatar", "/channel join team")
		member := join("none", far, "/spawn avatar 0 0 500", `{"cmd":"channel","action":"join","name":"team","filter":"radio"}`)
		outsider := join("none", near, "/spawn avatar 0 0 1")
		member.Await("channel", "name=team", "on=true")
		speaker.Say("/talk on team")
		member.Await("speaking", "peer=2", "on=true", "channel=team")
		time.Sleep(time.Second)
		member.Say("/channel leave team")
		member.Await("channel", "name=team", "on=false")
		member.Await("speaking", "peer=2", "on=false")
		for _, p := range []*scripttest.Process{member, outsider} {
			p.Say("/quit")
			p.MustExit(exitDone)
		}
		if in, out := loudest(loadSound(t, far)), loudest(loadSound(t, near)); in < -25 || out > silentDBFS {
			t.Errorf("the member hears %.0f dBFS, and the outsider %.0f", in, out)
		}
	})
}
