package bluetooth

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/p2pnet/p2pnet/internal/btlab"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

func TestWhichAdapterIsOpened(t *testing.T) {
	set, unset := &fstest.MapFile{Data: []byte("1\n")}, &fstest.MapFile{Data: []byte("0\n")}
	several := fstest.MapFS{
		"hci0/rfkill3/hard": set, "hci1/rfkill4/soft": set, "hci10/rfkill6/soft": unset, "hci2/rfkill5/soft": unset, "hci2:42/uevent": unset,
	}
	for _, c := range []struct {
		list         fstest.MapFS
		wanted, says string
		err          error
	}{
		{nil, "", "no Bluetooth adapter was found", ErrNoAdapter},
		{several, "hci7", "has hci0, hci1, hci2, hci10", ErrNoAdapter},
		{several, "hci0", "switch", ErrBlocked},
		{fstest.MapFS{"hci0/rfkill0/soft": set}, "", "airplane mode", ErrBlocked},
		{several, "", "hci2", nil},
		{several, "HCI10", "hci10", nil},
	} {
		var says string
		a, err := openFirst(c.list, c.wanted, func(name string) (*Adapter, error) { return &Adapter{name: name}, nil })
		if err == nil {
			says = a.Name()
		} else {
			says = err.Error()
		}
		if !errors.Is(err, c.err) || !strings.Contains(says, c.says) {
			t.Errorf("%q gave %q, want %q", c.wanted, says, c.says)
		}
	}
}

func TestWithoutABusThereIsNoService(t *testing.T) {
	t.Setenv("DBUS_SYSTEM_BUS_ADDRESS", "unix:path="+filepath.Join(t.TempDir(), "none"))
	if _, err := openBlueZ("hci0"); !errors.Is(err, ErrNoService) {
		t.Errorf("got %v", err)
	}
}

func TestAnAdapterThatIsTurnedOffSaysSoAndComesBack(t *testing.T) {
	inLab(t, func(r *room) {
		hosts := r.adapter()
		if os.Geteuid() == 0 {
			r.Error("the lab must run its tests as an ordinary user")
		}
		config := p2pnet.Config{Timeout: patience}
		host, joiner := r.host(hosts, config), r.join(r.adapter(), hosts, config)
		opensWith := func(want error) func() bool {
			return func() bool {
				a, err := Open(hosts.Name())
				if err == nil {
					_ = a.Close()
				}
				return errors.Is(err, want)
			}
		}
		btlab.SetPowered(r, hosts.Name(), false)
		r.until("it is off", opensWith(ErrOff))
		btlab.SetPowered(r, hosts.Name(), true)
		r.reaches(joiner, host)

		_ = joiner.Close()
		btlab.SetBlocked(r, hosts.Name(), true)
		r.until("it is blocked", opensWith(ErrBlocked))
		btlab.SetBlocked(r, hosts.Name(), false)
		r.until("it works again", opensWith(nil))
		r.reaches(r.join(r.adapter(), hosts, config), host)
	})
}
