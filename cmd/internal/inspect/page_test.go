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
	b := openBrowser(t)
	finish := func(t *testing.T, page string) {
		if !slices.Equal(b.requests, []string{"file://" + page}) || len(b.errors) > 0 {
			t.Errorf("the page asked for %q, and logged %q", b.requests, b.errors)
		}
	}
	t.Run("plots and map", func(t *testing.T) {
		b.t = t
		capture := recordEvening(t, "Cy")
		page := report(t, capture)
		b.open(page)
		checkPlots(b)
		checkMap(b, capture)
		checkControls(b)
		finish(t, page)
		if *picture != "" {
			b.open(page)
			b.click(".plot .area", 0.6)
			height := eval[float64](b, "scrollTo(0, 0), $('#tables section').getBoundingClientRect().bottom + 7")
			clip := params{"x": 0, "y": 0, "width": 1360, "height": height, "scale": 1}
			must(t, os.WriteFile(*picture, call[struct{ Data []byte }](b, "Page.captureScreenshot", params{"clip": clip, "captureBeyondViewport": true}).Data, 0o600))
		}
	})
	t.Run("text stays text", func(t *testing.T) {
		b.t = t
		const text = `</script>"'><img src=x id=bad onerror=alert(1)><!--`
		page := report(t, recordEvening(t, text))
		b.open(page)
		b.click(".plot .area", 0.5)
		if n := eval[int](b, "$$('img, #bad, [onerror]').length + $$('script').length"); n != 2 {
			t.Errorf("the page has %d elements more than its two scripts", n-2)
		}
		cells, titles := eval[[]string](b, "$$('td').map(e => e.textContent)"), eval[string](b, "$$('#map title').map(e => e.textContent).join()")
		count := len(slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return cell != text }))
		if count < 4 || !slices.Contains(cells, "was kicked: "+text) || strings.Count(titles, text) != 5 {
			t.Errorf("the event, variable, kind, chat, reason and names should show as they are:\n%q\n%s", cells, titles)
		}
		finish(t, page)
	})
}

// checkPlots finds each player's trouble where it happened on the axis that all plots share.
func checkPlots(b *browser) {
	titles := eval[[]string](b, "$$('.plot b').map(e => e.textContent)")
	edges := eval[[]string](b, "$$('.area, #axis').map(e => e.getBoundingClientRect()).map(r => r.left + ' ' + r.width)")
	if !slices.Equal(titles, []string{"Round trip", "Loss", "Resends", "Traffic out", "Traffic in"}) || len(slices.Compact(edges)) != 1 {
		b.t.Errorf("the plots are %q, at %q", titles, edges)
	}
	for _, c := range []struct {
		plot, peer int
		from, to   float64 // seconds
	}{{0, 2, 46, 54}, {1, 3, 14, 32}, {2, 3, 14, 40}, {3, 4, 61, 66}, {4, 3, 14, 40}} {
		peak := eval[float64](b, fmt.Sprintf(`{
			const line = [...$$('.plot')[%d].querySelectorAll('[data-peer="%d"]')].pop();
			const points = Array.from({length: 2000}, (_, i) => line.getPointAtLength(line.getTotalLength() * i / 2000));
			points.reduce((a, b) => b.y < a.y ? b : a).x * $('#time').max / 1e6 }`, c.plot, c.peer))
		if peak < c.from || peak > c.to {
			b.t.Errorf("%s of peer %d peaks at %.1f s", titles[c.plot], c.peer, peak)
		}
	}
	strips := eval[[]string](b, "$$('.strip .label').map(e => e.textContent)")
	if !slices.Contains(strips, "queueing 2 Bo") || !slices.Contains(strips, "freezing 4 Di") {
		b.t.Errorf("the incidents are %q", strips)
	}
	b.click(".plot .area", 0.05) // before Ed joins
	figures := eval[[]string](b, "$$('#figures tr').map(row => row.cells[0].textContent + ': ' + row.cells[1].textContent)")
	if len(figures) != 3 || figures[1] != "3 Cy: 60" || figures[2] != "4 Di: 90" {
		b.t.Errorf("the round trips at the cursor are %q", figures)
	}
}

// checkMap drags the slider, and compares the map with what --at says of the same moment.
func checkMap(b *browser, capture string) {
	for _, share := range []float64{0.05, 0.5, 0.97} {
		b.click("#time", share)
		caption := eval[string](b, "$('#caption').textContent")
		var count int
		var when string
		_, err := fmt.Sscanf(caption, "%d objects at %s", &count, &when)
		must(b.t, err)
		at, err := time.ParseDuration(strings.TrimSuffix(when, ","))
		must(b.t, err)
		objects := eventsOf[struct{ Objects []events.Object }](b.t, runJSON(b.t, capture, Options{At: &at}), "snapshot")[0].Objects
		var x, z float64
		title := eval[string](b, "$$('#map title').map(e => e.textContent).find(text => text.startsWith('hero 1,'))")
		_, err = fmt.Sscanf(title, "hero 1, owned by Bo (2), at x %f, z %f", &x, &z)
		must(b.t, err)
		drawn, want := eval[int](b, "$$('#map circle').length"), objects[0].Pos
		if math.Abs(at.Seconds()-80*share) > 3 || drawn != len(objects) || count != drawn || math.Hypot(x-want[0], z-want[2]) > 0.5 {
			b.t.Errorf("at %v of the slider the map has %q and %q, and the capture has %d objects with Bo at %v", share, caption, title, len(objects), want)
		}
	}
}

func checkControls(b *browser) {
	b.click("tr[data-at]", 0.5)
	if now, want := eval[string](b, "$('#now').value"), eval[string](b, "$('tr[data-at] td').textContent"); now != want {
		b.t.Errorf("a click on the row of %s went to %s", want, now)
	}
	b.click("#legend input[value=\"2\"]", 0.5)
	if shown := eval[int](b, "$$('#plots [data-peer=\"2\"], #map .c2').filter(e => e.checkVisibility({visibilityProperty: true})).length"); shown > 0 {
		b.t.Errorf("%d parts of a hidden peer still show", shown)
	}
	before := eval[float64](b, "$('#time').valueAsNumber")
	b.click("#play", 0.5)
	eval[bool](b, fmt.Sprintf("new Promise(done => setInterval(() => document.getElementById('time').valueAsNumber > %v && done(true), 10))", before))
}
