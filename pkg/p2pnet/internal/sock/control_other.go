//go:build !linux && !darwin && !windows

package sock

import "net/netip"

func reportArrivals(uintptr) bool { return false }

func parseArrival([]byte) netip.Addr { return netip.Addr{} }

func appendSource(control []byte, _ netip.Addr) []byte { return control }
