package doctor

import (
	"cmp"
	"net"
	"net/netip"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

func TestCarrierNATIsToldFromThreeAddresses(t *testing.T) {
	for _, c := range []struct {
		local, outside, public string
		want                   verdict
	}{
		{"192.168.1.2", "", "", verdictSkipped},
		{"192.168.1.2", "", "203.0.113.7", verdictSkipped},
		{"100.70.1.2", "", "", verdictWarning},
		{"192.168.1.2", "100.127.0.1", "", verdictWarning},
		{"192.168.1.2", "10.0.0.2", "", verdictWarning},
		{"192.168.1.2", "203.0.113.8", "203.0.113.7", verdictWarning},
		{"192.168.1.2", "203.0.113.7", "203.0.113.7", verdictOK},
		{"192.168.1.2", "203.0.113.7", "2001:db8::1", verdictOK},
		{"203.0.113.7", "", "203.0.113.7", verdictOK},
	} {
		parse := func(text string) netip.Addr { ip, _ := netip.ParseAddr(text); return ip }
		got, behind := checkCarrier(parse(c.local), parse(c.outside), parse(c.public))
		if got.Status != c.want || (behind == nil) != (c.want == verdictSkipped) || behind != nil && *behind != (c.want == verdictWarning) {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestDoctorsTextFitsTheTerminalAndIsEscaped(t *testing.T) {
	report := doctorReport{Checks: []finding{{"port_mapping", verdictWarning, "router\x1b[2J " + strings.Repeat("word ", 40), "advice"}}}
	text := report.text(80).Plain()
	for line := range strings.SplitSeq(text, "\n") {
		if len(line) > 80 {
			t.Errorf("%d columns: %s", len(line), line)
		}
	}
	if !strings.HasPrefix(text, "Port mapping  warning  router") || !strings.Contains(text, "[2J") || !strings.HasSuffix(text, "Next: advice") {
		t.Errorf("got:\n%s", text)
	}
}

func TestSizeThatAPathDropsIsNamed(t *testing.T) {
	for spec, want := range map[string]string{
		"": "", "wifi": "", "bad": "", "awful": "", "mtu=1200": "",
		"mtu=1000": "about (9[89].|1000) bytes", "wifi,mtu=700": "about (6[89].|700) bytes", "mtu=1150": "about 11[345]. bytes", "mtu=400,delay=80ms": "about (3[89].|400) bytes",
	} {
		synctest.Test(t, func(t *testing.T) {
			lab := netsim.NewNetwork()
			listen := func(address string) (net.PacketConn, error) { return lab.Listen(address) }
			options := network.Options{ListenUDP: listen, Bind: netip.MustParseAddr("127.0.0.1"), Timeout: 30 * time.Second}
			host, err := options.Host(p2pnet.Config{})
			link, linkErr := netsim.ParseLink(spec)
			if err := cmp.Or(err, linkErr); err != nil {
				t.Fatal(err)
			}
			defer host.Close()
			go func() { _ = host.Run(t.Context()) }()
			options.Sim = netsim.Schedule{{Up: link, Down: link}}
			d := doctor{Options: Options{Target: host.Code(), Network: &options}}
			got, err := d.checkTarget(t.Context())
			if err != nil || (got.Status == verdictOK) != (want == "") || !regexp.MustCompile(want).MatchString(got.Detail) {
				t.Errorf("%s: got %+v, %v", spec, got, err)
			}
			if limit := min(cmp.Or(link.MTU, 1168), 1168); d.path.MTU > limit || d.path.MTU < limit-20 || d.path.Up == 0 || d.path.Down == 0 {
				t.Errorf("%s: measured %+v", spec, d.path)
			}
		})
	}
}
