//go:build !linux && !darwin && !windows

package netif

func defaultRoutes() []defaultRoute { return nil }
