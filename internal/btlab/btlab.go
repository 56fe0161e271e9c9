// Package btlab lends virtual Bluetooth adapters to the tests that run inside the
// virtual machine of the btlab script beside this file. "make bluetooth" runs them.
package btlab

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

var (
	mu   sync.Mutex
	free = allAdapters()
)

func allAdapters() (names []string) {
	count, _ := strconv.Atoi(os.Getenv("BTLAB_ADAPTERS"))
	for i := range count {
		names = append(names, fmt.Sprint("hci", i))
	}
	return names
}

// Adapter returns the name of an adapter that is the test's own until it ends.
// Outside the lab it skips the test, which therefore never uses a real radio.
func Adapter(tb testing.TB) string {
	tb.Helper()
	if len(allAdapters()) == 0 {
		tb.Skip(`needs virtual Bluetooth adapters; run "make bluetooth"`)
	}
	mu.Lock()
	defer mu.Unlock()
	if len(free) == 0 {
		tb.Fatal("every adapter of the lab is in use")
	}
	name := free[0]
	free = slices.Delete(free, 0, 1)
	tb.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		free = append(free, name)
	})
	return name
}

// SetBlocked blocks or unblocks an adapter, as airplane mode does.
func SetBlocked(tb testing.TB, adapter string, blocked bool) {
	tb.Helper()
	switches, _ := filepath.Glob("/sys/class/bluetooth/" + adapter + "/rfkill*")
	if len(switches) != 1 {
		tb.Fatalf("%s has the switches %q", adapter, switches)
	}
	index, _ := strconv.Atoi(strings.TrimPrefix(filepath.Base(switches[0]), "rfkill"))
	const bluetooth, change = 2, 2
	event := append(binary.NativeEndian.AppendUint32(nil, uint32(index)), bluetooth, change, 0, 0) // struct rfkill_event
	if blocked {
		event[6] = 1
	}
	if err := os.WriteFile("/dev/rfkill", event, 0); err != nil {
		tb.Fatal(err)
	}
}

// SetPowered turns an adapter on or off, as "bluetoothctl power" does.
func SetPowered(tb testing.TB, adapter string, on bool) {
	tb.Helper()
	out, err := exec.CommandContext(context.WithoutCancel(tb.Context()), "dbus-send", "--system", "--print-reply", "--dest=org.bluez", "/org/bluez/"+adapter,
		"org.freedesktop.DBus.Properties.Set", "string:org.bluez.Adapter1", "string:Powered", fmt.Sprint("variant:boolean:", on)).CombinedOutput()
	if err != nil {
		tb.Fatalf("setting the power of %s: %v\n%s", adapter, err, out)
	}
}
