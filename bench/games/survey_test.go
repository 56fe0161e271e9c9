package games

import (
	"fmt"
	"testing"

	"github.com/p2pnet/p2pnet/bench/paths"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// TestPaths has no targets. Its figures are compared with the release's, on paths and links that the coding was not designed on.
func TestPaths(t *testing.T) {
	for _, c := range []struct {
		name string
		path paths.Path
	}{{"drone", paths.Drone}, {"jerky", paths.Jerky}, {"stop-and-go", paths.StopAndGo}, {"teleports", paths.Teleports}, {"far", paths.Far}} {
		for _, link := range []string{"delay=10ms", "delay=150ms", "wifi", "mobile", "bad"} {
			t.Run(c.name+"/"+link, func(t *testing.T) {
				run(t, setup{clients: 1, link: link}, func(g *game) { g.draws(g.motion(100, c.path), drawing{}) })
			})
		}
	}
}

// TestCapacity shows how late and how wrong the copies get as more objects wander in everyone's view.
func TestCapacity(t *testing.T) {
	for _, c := range []struct {
		megabits, clients int
		objects           []int
	}{{2, 7, []int{25, 50, 75, 100, 150, 200, 250, 300, 400}}, {10, 31, []int{50, 100, 200, 250, 300}}} {
		for _, objects := range c.objects {
			t.Run(fmt.Sprintf("%dmbit/%d/%d", c.megabits, c.clients, objects), func(t *testing.T) {
				s := setup{clients: c.clients, uplink: fmt.Sprintf("rate=%dmbit,queue=200ms", c.megabits), link: "delay=20ms"}
				s.session.Limits = p2pnet.Limits{Players: c.clients + 1}
				run(t, s, func(g *game) { g.draws(g.motion(objects, paths.Wander), drawing{}) })
			})
		}
	}
}
