package netif

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/windows"
)

// defaultRoutes returns nothing if the table cannot be read.
func defaultRoutes() []defaultRoute {
	var table *windows.MibIpForwardTable2
	if windows.GetIpForwardTable2(windows.AF_UNSPEC, &table) != nil {
		return nil
	}
	defer windows.FreeMibTable(unsafe.Pointer(table))
	var routes []defaultRoute
	for _, adapter := range adapters() {
		for _, row := range table.Rows() {
			if row.DestinationPrefix.PrefixLength != 0 || row.InterfaceLuid != adapter.Luid {
				continue
			}
			// Windows adds the interface's metric to the route's.
			r := defaultRoute{index: int(row.InterfaceIndex), metric: uint64(row.Metric) + uint64(adapter.Ipv4Metric)}
			if row.DestinationPrefix.Prefix.Family == windows.AF_INET6 {
				r.ipv6, r.metric = true, uint64(row.Metric)+uint64(adapter.Ipv6Metric)
			}
			routes = append(routes, r)
		}
	}
	return routes
}

// adapters is for the interfaces' metrics. GetIpInterfaceEntry has them too, but Wine, on which many games run, lacks it.
func adapters() (list []*windows.IpAdapterAddresses) {
	size := uint32(16 << 10)
	for {
		first := (*windows.IpAdapterAddresses)(unsafe.Pointer(&make([]uint64, size/8+1)[0]))
		err := windows.GetAdaptersAddresses(windows.AF_UNSPEC, 0, 0, first, &size)
		if errors.Is(err, windows.ERROR_BUFFER_OVERFLOW) { // size is now what it needs
			continue
		}
		for adapter := first; err == nil && adapter != nil; adapter = adapter.Next {
			list = append(list, adapter)
		}
		return list
	}
}
