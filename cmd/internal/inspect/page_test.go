package inspect

import (
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/browsertest"
	"github.com/p2pnet/p2pnet/internal/sessiontest"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

var picture = flag.String("picture", "", "save the picture of the report, for docs/, to this file")

// recordEvening plays 80 seconds with some trouble. The text is Cy's name, and is in all else that a peer can choose.
func recordEvening(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "evening.p2pcap")
	sessiontest.Run(t, func(t *testing.T, r *sessiontest.Rig) {
		plain := text == "Cy"
		pick := func(usual string) string { return map[bool]string{true: usual, false: text}[plain] }
		g := newGame(r, "Ada", p2pnet.Config{Game: "arena"})
		bo, cy, di := g.join("Bo", home), g.join(text, netsim.Link{Delay: 30 * time.Millisecond}), g.join("Di", netsim.Link{Delay: 45 * time.Millisecond})
		for range 2 {
			g.spawnMoving(cy, world.Spec{Kind: pick("pet")})
		}
		for range 20 {
			g.spawnMoving(g.host, world.Spec{Kind: "wolf"})
		}
		stop, shot := record(t, g.host), p2pnet.NewEvent[[]byte](pick("shot"))
		var ed *player
		for tenth := range 800 {
			switch tenth {
			case 100:
				ed = g.join("Ed", home)
			case 150:
				cy.Conn.SetLink(netsim.Link{Delay: 30 * time.Millisecond, Loss: 0.12, Seed: 1})
			case 220:
				r.Check(chat.RaiseToAll(cy.Session, p2pnet.Payload{Data: []byte(pick("anyone else lagging?"))}))
				r.Check(cy.moving[1].SetVar(pick("mood"), []byte{1}))
			case 300:
				cy.Conn.SetLink(netsim.Link{Delay: 30 * time.Millisecond})
			case 520:
				bo.Conn.SetLink(home)
			case 600, 625:
				di.Stalled = tenth == 600
			case 720:
				r.Check(g.host.Kick(ed.ID(), pick("idle")))
			}
			if tenth >= 400 && tenth < 520 {
				bo.Conn.SetLink(netsim.Link{Delay: home.Delay + time.Duration(min(tenth-400, 80))*2*time.Millisecond})
			}
			r.Check(shot.RaiseToAll([]*player{cy, di}[tenth%2].Session, sessiontest.Noise(byte(tenth), 60)))
			r.For(100 * time.Millisecond)
		}
		must(t, os.Rename(stop(), path)) // out of a folder that ends with the simulation
	})
	return path
}

func report(t *testing.T, capture string) string {
	runJSON(t, capture, Options{HTML: capture + ".html"})
	return capture + ".html"
}

func TestReportInABrowser(t *testing.T) {
	b := browsertest.Start(t, func() {})
	finish := func(t *testing.T, page string) {
		if !slices.Equal(b.Requests, []string{"file://" + page}) || len(b.Errors) > 0 {
			t.Errorf("the page asked for %q, and logged %q", b.Requests, b.Errors)
		}
	}
	t.Run("plots and map", func(t *testing.T) {
		b.T = t
		capture := recordEvening(t, "Cy")
		page := report(t, capture)
		b.Open("file://" + page)
		checkPlots(b)
		checkMap(b, capture)
		checkControls(b)
		finish(t, page)
		if *picture != "" {
			b.Open("file://" + page)
			b.Click(".plot .area", 0.6)
			height := browsertest.Eval[float64](b, "scrollTo(0, 0), $('#tables section').getBoundingClientRect().bottom + 7")
			clip := browsertest.Params{"x": 0, "y": 0, "width": 1360, "height": height, "scale": 1}
			must(t, os.WriteFile(*picture, browsertest.Call[struct{ Data []byte }](b, "Page.captureScreenshot", browsertest.Params{"clip": clip, "captureBeyondViewport": true}).Data, 0o600))
		}
	})
	t.Run("text stays text", func(t *testing.T) {
		b.T = t
		const text = `</script>"'><img src=x id=bad onerror=alert(1)><!--`
		page := report(t, recordEvening(t, text))
		b.Open("file://" + page)
		b.Click(".plot .area", 0.5)
		if n := browsertest.Eval[int](b, "$$('img, #bad, [onerror]').length + $$('script').length"); n != 2 {
			t.Errorf("the page has %d elements more than its two scripts", n-2)
		}
		cells, titles := browsertest.Eval[[]string](b, "$$('td').map(e => e.textContent)"), browsertest.Eval[string](b, "$$('#map title').map(e => e.textContent).join()")
		count := len(slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return cell != text }))
		if count < 4 || !slices.Contains(cells, "was kicked: "+text) || strings.Count(titles, text) != 5 {
			t.Errorf("the event, variable, kind, chat, reason and names should show as they are:\n%q\n%s", cells, titles)
		}
		finish(t, page)
	})
}

// checkPlots finds each player's trouble where it happened on the axis that all plots share.
func checkPlots(b *browsertest.Browser) {
	titles := browsertest.Eval[[]string](b, "$$('.plot b').map(e => e.textContent)")
	edges := browsertest.Eval[[]string](b, "$$('.area, #axis').map(e => e.getBoundingClientRect()).map(r => r.left + ' ' + r.width)")
	if !slices.Equal(titles, []string{"Round trip", "Loss", "Resends", "Traffic out", "Traffic in"}) || len(slices.Compact(edges)) != 1 {
		b.T.Errorf("the plots are %q, at %q", titles, edges)
	}
	for _, c := range []struct {
		plot, peer int
		from, to   float64 // seconds
	}{{0, 2, 46, 54}, {1, 3, 14, 32}, {2, 3, 14, 40}, {3, 4, 61, 66}, {4, 3, 14, 40}} {
		peak := browsertest.Eval[float64](b, fmt.Sprintf(`{
			const line = [...$$('.plot')[%d].querySelectorAll('[data-peer="%d"]')].pop();
			const points = Array.from({length: 2000}, (_, i) => line.getPointAtLength(line.getTotalLength() * i / 2000));
			points.reduce((a, b) => b.y < a.y ? b : a).x * $('#time').max / 1e6 }`, c.plot, c.peer))
		if peak < c.from || peak > c.to {
			b.T.Errorf("%s of peer %d peaks at %.1f s", titles[c.plot], c.peer, peak)
		}
	}
	strips := browsertest.Eval[[]string](b, "$$('.strip .label').map(e => e.textContent)")
	if !slices.Contains(strips, "queueing 2 Bo") || !slices.Contains(strips, "freezing 4 Di") {
		b.T.Errorf("the incidents are %q", strips)
	}
	b.Click(".plot .area", 0.05) // before Ed joins
	figures := browsertest.Eval[[]string](b, "$$('#figures tr').map(row => row.cells[0].textContent + ': ' + row.cells[1].textContent)")
	if len(figures) != 3 || figures[1] != "3 Cy: 60" || figures[2] != "4 Di: 90" {
		b.T.Errorf("the round trips at the cursor are %q", figures)
	}
}

// checkMap drags the slider, and compares the map with what --at says of the same moment.
func checkMap(b *browsertest.Browser, capture string) {
	for _, share := range []float64{0.05, 0.5, 0.97} {
		b.Click("#time", share)
		caption := browsertest.Eval[string](b, "$('#caption').textContent")
		var count int
		var when string
		_, err := fmt.Sscanf(caption, "%d objects at %s", &count, &when)
		must(b.T, err)
		at, err := time.ParseDuration(strings.TrimSuffix(when, ","))
		must(b.T, err)
		objects := eventsOf[struct{ Objects []events.Object }](b.T, runJSON(b.T, capture, Options{At: &at}), "snapshot")[0].Objects
		var x, z float64
		title := browsertest.Eval[string](b, "$$('#map title').map(e => e.textContent).find(text => text.startsWith('hero 1,'))")
		_, err = fmt.Sscanf(title, "hero 1, owned by Bo (2), at x %f, z %f", &x, &z)
		must(b.T, err)
		drawn, want := browsertest.Eval[int](b, "$$('#map circle').length"), objects[0].Pos
		if math.Abs(at.Seconds()-80*share) > 3 || drawn != len(objects) || count != drawn || math.Hypot(x-want[0], z-want[2]) > 0.5 {
			b.T.Errorf("at %v of the slider the map has %q and %q, and the capture has %d objects with Bo at %v", share, caption, title, len(objects), want)
		}
	}
}

func checkControls(b *browsertest.Browser) {
	b.Click("tr[data-at]", 0.5)
	if now, want := browsertest.Eval[string](b, "$('#now').value"), browsertest.Eval[string](b, "$('tr[data-at] td').textContent"); now != want {
		b.T.Errorf("a click on the row of %s went to %s", want, now)
	}
	b.Click("#legend input[value=\"2\"]", 0.5)
	if shown := browsertest.Eval[int](b, "$$('#plots [data-peer=\"2\"], #map .c2').filter(e => e.checkVisibility({visibilityProperty: true})).length"); shown > 0 {
		b.T.Errorf("%d parts of a hidden peer still show", shown)
	}
	before := browsertest.Eval[float64](b, "$('#time').valueAsNumber")
	b.Click("#play", 0.5)
	browsertest.Eval[bool](b, fmt.Sprintf("new Promise(done => setInterval(() => document.getElementById('time').valueAsNumber > %v && done(true), 10))", before))
}
