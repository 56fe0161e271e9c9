//go:build !portaudio || !cgo

package device

func listDevices() ([]Info, error) { return nil, ErrNotBuilt }

func openPort(direction, string, int) (*port, error) { return nil, ErrNotBuilt }
