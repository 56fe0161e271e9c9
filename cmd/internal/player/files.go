package player

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/p2pnet/p2pnet/cmd/internal/dump"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/settings"
)

// openToSend takes only a regular file: opening a pipe may block the session, and a device may never end.
func openToSend(path string) (content io.ReadCloser, name string, err error) {
	if path, err = settings.ExpandPath(path); err != nil {
		return nil, "", err
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, "", fmt.Errorf("%s is not a regular file", path)
	}
	content, err = os.Open(path)
	return content, strings.ToValidUTF8(filepath.Base(path), "_"), err
}

// makeInbox finds a bad --receive before anyone sends a file to it.
func makeInbox(dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return problem.Usagef("cannot receive files in %s: %w", dir, err)
	}
	return nil
}

func checkCapturePath(path string) error {
	if path == "-" {
		return problem.Usagef("--capture needs a file's name")
	}
	return dump.CheckSavePath(path)
}
