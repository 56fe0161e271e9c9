// Package atomicfile replaces files so that a crash leaves the old one or the new one, never a part of either.
package atomicfile

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Write replaces the file at path, which keeps its permissions. A new file gets mode. The error names no file.
func Write(path string, data []byte, mode fs.FileMode) error {
	err := write(followLinks(path), data, mode)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err // without the temporary file's name
	}
	return err
}

func write(path string, data []byte, mode fs.FileMode) error {
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
		if !info.Mode().IsRegular() {
			return os.WriteFile(path, data, mode) // a pipe or a device must not be renamed over
		}
	}
	file, err := os.CreateTemp(filepath.Dir(path), temporaryPrefix(path)+"*")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	err = cmp.Or(err, file.Chmod(mode), file.Sync(), file.Close())
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // err is the one that matters
	}
	return err
}

// RemoveLeftovers deletes the temporary files of processes that were killed while they wrote path.
func RemoveLeftovers(path string) {
	path = followLinks(path)
	entries, _ := os.ReadDir(filepath.Dir(path)) // a leftover that stays only wastes space
	for _, entry := range entries {
		suffix, ours := strings.CutPrefix(entry.Name(), temporaryPrefix(path))
		if _, err := strconv.ParseUint(suffix, 10, 64); ours && err == nil {
			_ = os.Remove(filepath.Join(filepath.Dir(path), entry.Name()))
		}
	}
}

func temporaryPrefix(path string) string { return "." + filepath.Base(path) + ".partial-" }

func followLinks(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}
