package cmd

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/scripttest"
)

// stubborn ignores SIGTERM, and has a child and a daemon that do too. It writes down all three ids, and then stays or leaves.
const stubborn = `trap '' TERM
sleep 300 & child=$!
setsid sleep 300 & daemon=$!
echo $$ $child $daemon >pids.new && mv pids.new pids
[ "$1" = stay ] && exec sleep 300
exit 0
`

func TestScenarioLeavesNoProcessBehind(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		top, game string
		signal    os.Signal
		status    int
		says      string
	}{
		"exit":     {game: "exec: sh game.sh leave", says: "2 of 2 peers passed"},
		"end":      {game: "exec: sh game.sh stay, wait: false, script: [/wait 3s, /kill]", says: "2 of 2 peers passed"},
		"time-out": {top: "timeout: 8s", game: "exec: sh game.sh stay", status: exitFailed, says: "timeout of 8s passed before it had exited"},
		"Ctrl-C":   {game: "exec: sh game.sh stay", signal: os.Interrupt, status: exitFailed, says: "stopped game"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			writeFile(t, dir, "game.sh", stubborn)
			path := writeFile(t, dir, "s.yaml", c.top+"\npeers: {ada: {role: host}, game: {"+c.game+"}}")
			p := scripttest.Launch(t, program("scenario", path, "--artifacts", dir))
			var pids []byte
			for deadline := time.Now().Add(time.Minute); pids == nil && time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
				pids, _ = os.ReadFile(filepath.Join(dir, "pids"))
			}
			if c.signal != nil {
				must(p.Signal(c.signal))
			}
			p.MustExit(c.status)
			mustContain(t, &p.Stdout, c.says)
			ids := strings.Fields(string(pids))
			if len(ids) != 3 {
				t.Fatalf("the game gave the ids %q", pids)
			}
			for _, id := range ids {
				if pid, _ := strconv.Atoi(id); syscall.Kill(pid, 0) == nil {
					t.Errorf("of the processes %v, %d is still there", ids, pid)
				}
			}
		})
	}
}
