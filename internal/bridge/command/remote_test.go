package command

import (
	"errors"
	"testing"

	"github.com/p2pnet/p2pnet/internal/bridge/events"
)

func TestRemoteRequestNamesNoFileEvenInANewCommand(t *testing.T) {
	type exportArgs struct {
		To  string `json:"to" arg:"[DIR]"`
		Log string `json:"log_file"`
	}
	d := NewDispatcher(func(events.Event) {})
	d.Add(Define("export", "", func(*Call, exportArgs) error { return nil }))
	for line, want := range map[string]error{"/export": nil, "/export x": ErrRemoteFile, `{"cmd":"export","log_file":"x"}`: ErrRemoteFile} {
		local, remote := errors.ErrUnsupported, errors.ErrUnsupported
		d.Submit(Request{Line: line, Done: func(err error) { local = err }})
		d.Submit(Request{Line: line, Done: func(err error) { remote = err }, Reply: func(events.Event) {}})
		d.Poll()
		if local != nil || !errors.Is(remote, want) {
			t.Errorf("%s: %v here, and %v from afar", line, local, remote)
		}
	}
}
