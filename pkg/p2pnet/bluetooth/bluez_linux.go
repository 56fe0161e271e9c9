package bluetooth

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/godbus/dbus/v5"
)

const (
	service = "org.bluez"

	adapterInterface    = "org.bluez.Adapter1"
	deviceInterface     = "org.bluez.Device1"
	managerInterface    = "org.bluez.LEAdvertisingManager1"
	propertiesInterface = "org.freedesktop.DBus.Properties"
	objectsInterface    = "org.freedesktop.DBus.ObjectManager"

	advertisementPath dbus.ObjectPath = "/p2pnet/advertisement"

	callTimeout = 10 * time.Second
)

type properties = map[string]dbus.Variant

// property returns the zero value for a property that is missing or has another type.
func property[T any](all properties, name string) T {
	value, _ := all[name].Value().(T)
	return value
}

// bluez is the radio on Linux. Advertising and scanning go through bluetoothd, since the kernel allows them
// only to root. It forgets both when our connection to D-Bus ends, so even a crash leaves nothing behind.
type bluez struct {
	l2cap
	bus           *dbus.Conn
	adapter       dbus.BusObject
	signals       chan *dbus.Signal
	advertisement advertisement
	advertising   bool
}

func openBlueZ(name string) (*bluez, error) {
	bus, err := dbus.ConnectSystemBus(dbus.WithSignalHandler(dbus.NewSequentialSignalHandler()))
	if err != nil {
		return nil, fmt.Errorf("%w: connecting to D-Bus: %w", ErrNoService, err)
	}
	b := &bluez{bus: bus, adapter: bus.Object(service, dbus.ObjectPath("/org/bluez/"+name)), signals: make(chan *dbus.Signal)}
	if err = b.inspect(name); err == nil {
		err = b.subscribe()
	}
	if err != nil {
		_ = bus.Close()
		return nil, err
	}
	return b, nil
}

// inspect learns the adapter's address, or why it cannot be used.
func (b *bluez) inspect(name string) error {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	var objects map[dbus.ObjectPath]map[string]properties
	if err := b.bus.Object(service, "/").CallWithContext(ctx, objectsInterface+".GetManagedObjects", 0).Store(&objects); err != nil {
		return fmt.Errorf("%w: %w", ErrNoService, err)
	}
	interfaces := objects[b.adapter.Path()]
	adapter := interfaces[adapterInterface]
	address, known := parseMAC(property[string](adapter, "Address"))
	switch _, canAdvertise := interfaces[managerInterface]; {
	case !known:
		return fmt.Errorf("%w can be used: bluetoothd has not set up %s, whose firmware may be missing", ErrNoAdapter, name)
	case !property[bool](adapter, "Powered"):
		return fmt.Errorf("%w: %s is not powered", ErrOff, name)
	case !canAdvertise:
		return fmt.Errorf("%w can be used: %s has no Low Energy, which came with Bluetooth 4.0", ErrNoAdapter, name)
	case property[string](adapter, "AddressType") == "random":
		return fmt.Errorf("%w can be used: %s has no public address", ErrNoAdapter, name)
	}
	b.address = address
	return nil
}

func (b *bluez) subscribe() error {
	b.bus.Signal(b.signals)
	from := dbus.WithMatchSender(service)
	return errors.Join(
		b.bus.AddMatchSignal(from, dbus.WithMatchInterface(propertiesInterface), dbus.WithMatchPathNamespace(b.adapter.Path())),
		b.bus.AddMatchSignal(from, dbus.WithMatchMember("InterfacesAdded"), dbus.WithMatchOption("arg0path", string(b.adapter.Path())+"/")),
		b.bus.AddMatchSignal(from, dbus.WithMatchMember("InterfacesAdded"), dbus.WithMatchOption("arg0path", string(b.adapter.Path()))),
		b.bus.ExportMethodTable(map[string]any{"GetAll": b.advertisement.properties}, advertisementPath, propertiesInterface),
	)
}

func (b *bluez) call(ctx context.Context, method string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return b.adapter.CallWithContext(ctx, method, 0, args...).Err
}

// advertisement is the object that bluetoothd reads when it is registered.
type advertisement struct{ data atomic.Pointer[serviceData] }

func (a *advertisement) properties(string) (properties, *dbus.Error) {
	all := properties{
		"Type": dbus.MakeVariant("peripheral"),
		// In milliseconds. Older releases of BlueZ ignore these.
		"MinInterval": dbus.MakeVariant(uint32(100)),
		"MaxInterval": dbus.MakeVariant(uint32(150)),
	}
	if data := a.data.Load(); data != nil && data.uuid != "" {
		all["ServiceData"] = dbus.MakeVariant(properties{data.uuid: dbus.MakeVariant([]byte(data.payload))})
	}
	return all, nil
}

func (b *bluez) advertise(ctx context.Context, data serviceData) error {
	b.stopAdvertising(ctx)
	b.advertisement.data.Store(&data)
	b.advertising = true // even after an error, which may only mean that the answer is late
	return b.call(ctx, managerInterface+".RegisterAdvertisement", advertisementPath, properties{})
}

func (b *bluez) stopAdvertising(ctx context.Context) {
	if b.advertising {
		b.advertising = false
		_ = b.call(ctx, managerInterface+".UnregisterAdvertisement", advertisementPath) // a bluetoothd that has restarted does not know it
	}
}

func (b *bluez) scan(ctx context.Context) error {
	filter := properties{"Transport": dbus.MakeVariant("le"), "DuplicateData": dbus.MakeVariant(true)}
	if err := b.call(ctx, adapterInterface+".SetDiscoveryFilter", filter); err != nil {
		return err
	}
	return b.call(ctx, adapterInterface+".StartDiscovery")
}

func (b *bluez) stopScanning(ctx context.Context) {
	_ = b.call(ctx, adapterInterface+".StopDiscovery") // it fails if the scan did not start
}

func (b *bluez) watch(ctx context.Context, heard func(mac, serviceData), disturbed func()) {
	for {
		var signal *dbus.Signal
		select {
		case signal = <-b.signals:
		case <-ctx.Done():
		}
		if signal == nil {
			return
		}
		path, changes := changesIn(signal)
		if property[bool](changes[deviceInterface], "Connected") || property[bool](changes[adapterInterface], "Powered") {
			disturbed()
		}
		// A device's path ends in its address, as in /org/bluez/hci0/dev_AA_BB_CC_DD_EE_FF.
		device := strings.TrimPrefix(string(path), string(b.adapter.Path())+"/dev_")
		if from, ok := parseMAC(strings.ReplaceAll(device, "_", ":")); ok {
			for uuid, value := range property[properties](changes[deviceInterface], "ServiceData") {
				payload, _ := value.Value().([]byte)
				heard(from, serviceData{uuid, string(payload)})
			}
		}
	}
}

// changesIn returns the object that a signal is about, and its new properties by interface.
func changesIn(signal *dbus.Signal) (dbus.ObjectPath, map[string]properties) {
	if len(signal.Body) < 2 {
		return "", nil
	}
	switch subject := signal.Body[0].(type) {
	case dbus.ObjectPath: // InterfacesAdded
		added, _ := signal.Body[1].(map[string]properties)
		return subject, added
	case string: // PropertiesChanged
		changed, _ := signal.Body[1].(properties)
		return signal.Path, map[string]properties{subject: changed}
	}
	return "", nil
}

func (b *bluez) close() error { return b.bus.Close() }
