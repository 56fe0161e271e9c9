//go:build !linux

package netif

func addresses() ([]Address, error) { return standardAddresses() }
