package capturefile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// MoveAside gives a file at path the first free name of the form game.1.p2pcap, and returns that, or "" if there was no file.
// A symbolic link stays, and the file that it names is moved.
func MoveAside(path string) (string, error) {
	path = followLinks(path)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return "", nil //nolint:nilerr // creating the file reports what is wrong with the path
	}
	extension := filepath.Ext(path)
	for n := 1; ; n++ {
		aside := fmt.Sprintf("%s.%d%s", strings.TrimSuffix(path, extension), n, extension)
		switch _, err := os.Lstat(aside); {
		case errors.Is(err, fs.ErrNotExist):
			return aside, os.Rename(path, aside)
		case err != nil:
			return "", err
		}
	}
}

// Create makes a file that only this user can read, and overwrites none.
func Create(path string) (*os.File, error) {
	path = followLinks(path)
	if _, err := MoveAside(path); err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return os.OpenFile(path, os.O_RDWR, 0) // opening a pipe only for writing would wait for its reader
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

// followLinks follows a link to nothing too, which is what a link becomes when its file is moved aside.
func followLinks(path string) string {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return path
	}
	const mostLinks = 40
	for range mostLinks {
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			dir, _ := filepath.Split(path)
			target = dir + target // not cleaned, since dir may be a link itself
		}
		path = target
	}
	return path
}
