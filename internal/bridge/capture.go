package bridge

import (
	"errors"
	"fmt"
	"sync"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/capturefile"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/capture"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// Capture is how the front end lets a bridge record its session. The zero value records nothing.
type Capture struct {
	// Locate turns the argument of the command capture into a path.
	Locate func(name string) (path string, err error)
	// NewPath, if set, returns where the command capture saves when it is given no name.
	NewPath func() string
	Path    string // a file for the whole session
	Voice   bool
}

type captureArgs struct {
	File fileName `json:"file" alias:"path" arg:"[FILE...]"`
}

// captures keeps the last minutes of a session, and saves them on request.
type captures struct {
	Capture
	emit     func(events.Event)
	recorder *capture.Recorder // nil if nothing is recorded
	saving   sync.Mutex        // is held for each save, since two may be for one path
	saves    sync.WaitGroup
	failed   bool
}

// attachCapture comes after all that provides state.
func attachCapture(d *command.Dispatcher, w *world.World, config Capture) (_ *captures, err error) {
	c := &captures{Capture: config, emit: d.Emit}
	d.Add(command.Define("capture", "save the last two minutes, for inspect and replay", c.save))
	if config.Locate == nil {
		return c, nil
	}
	if config.Path != "" {
		if aside, _ := capturefile.MoveAside(config.Path); aside != "" { // Start reports a failure
			d.Emit(events.Warning(fmt.Sprintf("%s exists, and is moved to %s", config.Path, aside)))
		}
	}
	c.recorder, err = capture.Start(w.Session(), w, capture.Config{Path: config.Path, Voice: config.Voice, OnError: c.report})
	return c, err
}

func (c *captures) report(err error) {
	if !c.failed {
		c.failed = true
		c.emit(events.CaptureError{Message: err.Error()})
	}
}

// save writes on another goroutine, so that the session does not wait for the disk.
func (c *captures) save(call *command.Call, args captureArgs) error {
	switch {
	case c.recorder == nil:
		return errors.New("this program keeps no capture")
	case args.File == "" && c.NewPath == nil:
		return errors.New("FILE is missing, which only --capture or --save makes up for")
	}
	path, err := c.Locate(string(args.File))
	if args.File == "" {
		path = c.NewPath()
	}
	if err != nil {
		return err
	}
	saved, result := events.CaptureSaved{Path: path}, make(chan error, 1)
	c.saves.Go(func() {
		c.saving.Lock()
		defer c.saving.Unlock()
		saved.MovedTo, _ = capturefile.MoveAside(path) // Save reports a failure
		result <- c.recorder.Save(path)
	})
	call.Await("capture", 0, func() (bool, error) {
		if len(result) == 0 {
			return false, nil
		}
		err := <-result
		if err == nil {
			c.emit(saved)
		}
		return true, err
	})
	return nil
}

// close waits for the files to be whole.
func (c *captures) close() {
	if c == nil || c.recorder == nil {
		return
	}
	c.saves.Wait()
	if err := c.recorder.Close(); err != nil {
		c.report(err)
	}
}
