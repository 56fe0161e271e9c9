package device

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func fake(t *testing.T, d direction, channels int, transfer func(buffer []float32) error) *stream {
	t.Helper()
	p := &port{info: Info{Name: "Fake", Rate: 200}, channels: channels, buffer: make([]float32, 2*channels)}
	p.transfer = func() error { return transfer(p.buffer) }
	p.close = func() error { return nil }
	s, err := openStream(d, func() (*port, error) { return p, nil })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.close() })
	return s
}

func TestFailingDeviceIsNamed(t *testing.T) {
	unplugged := errors.New("unplugged")
	in := Input{stream: fake(t, input, 1, func([]float32) error { return unplugged })}
	err := in.Run(t.Context(), func([]float32) { t.Error("got samples") })
	if !errors.Is(err, unplugged) || !strings.Contains(err.Error(), `microphone "Fake"`) {
		t.Errorf("got %v", err)
	}
}

func TestBlockedDeviceHangsNoCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := make(chan struct{})
		out := Output{fake(t, output, 2, func([]float32) error { <-stuck; return nil })}
		if err := out.Run(t.Context(), func([]float32) {}); !errors.Is(err, ErrStalled) {
			t.Errorf("Run: got %v", err)
		}
		if err := out.Close(); !errors.Is(err, ErrStalled) {
			t.Errorf("Close: got %v", err)
		}

		closed := false
		_, err := openStream(input, func() (*port, error) {
			<-stuck
			return &port{close: func() error { closed = true; return nil }}, nil
		})
		close(stuck)
		synctest.Wait()
		if !errors.Is(err, ErrStalled) || !closed {
			t.Errorf("opening: got %v; closed when it opened after all: %v", err, closed)
		}
	})
}

func TestDeviceWithoutAClockRunsNearRealTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := Input{stream: fake(t, input, 1, func([]float32) error { return nil })}
		time.AfterFunc(10*time.Second, func() { _ = in.Close() })
		blocks := 0
		if err := in.Run(t.Context(), func([]float32) { blocks++ }); err != nil || blocks < 1000 || blocks > 1030 {
			t.Errorf("%d blocks in 10 s, error %v", blocks, err)
		}
	})
}

func TestChannelsAreMatchedToTheDevice(t *testing.T) {
	pairs, want := []float32{1, 0.5, 0.5, 0}, []float32{0.75, 0.25}
	var recorded, played []float32

	ctx, stop := context.WithCancel(t.Context())
	in := Input{stream: fake(t, input, 2, func(buffer []float32) error { copy(buffer, pairs); return nil })}
	inErr := in.Run(ctx, func(samples []float32) { recorded = slices.Clone(samples); stop() })

	full := errors.New("full")
	out := Output{fake(t, output, 1, func(buffer []float32) error { played = slices.Clone(buffer); return full })}
	outErr := out.Run(t.Context(), func(samples []float32) { copy(samples, pairs) })

	if inErr != nil || !errors.Is(outErr, full) || !slices.Equal(recorded, want) || !slices.Equal(played, want) {
		t.Errorf("recorded %v (%v), played %v (%v)", recorded, inErr, played, outErr)
	}
}

func TestEnoughChannelsAreOpened(t *testing.T) {
	for _, c := range []struct {
		inputs, channel int
		want            []int
	}{{1, 0, []int{1, 1}}, {128, 0, []int{2, 1}}, {2, 1, []int{2, 1}}, {4, 3, []int{3, 4}}, {2, 3, nil}, {2, -1, nil}} {
		got, err := channelCounts(Info{Inputs: c.inputs}, input, c.channel)
		if !slices.Equal(got, c.want) || errors.Is(err, ErrNotFound) != (c.want == nil) {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
}

func TestDevicesAreChosenByName(t *testing.T) {
	devices := []Info{
		{Name: "USB Headset Pro", System: "MME", Inputs: 1, Outputs: 2},
		{Name: "USB Headset", System: "MME", Inputs: 1},
		{Name: "Webcam", System: "MME", Inputs: 2, DefaultInput: true},
		{Name: "Webcam", System: "WASAPI", Inputs: 2},
	}
	for _, c := range []struct {
		d    direction
		name string
		want int
	}{
		{input, "", 2}, {input, "usb headset", 1}, {input, "PRO", 0}, {input, "cam", 2}, {output, "usb", 0},
		{input, "usb", -1}, {output, "webcam", -1}, {output, "", -1},
	} {
		got, err := choose(devices, c.d, c.name)
		if errors.Is(err, ErrNotFound) {
			got = -1
		}
		if got != c.want {
			t.Errorf("%s %q: got %d (%v), want %d", c.d, c.name, got, err, c.want)
		}
	}
}
