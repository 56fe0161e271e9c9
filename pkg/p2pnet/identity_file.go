package p2pnet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

const maxIdentityFile = 4096

// LoadIdentity reads the identity in a file. If there is no such file it makes one with a new identity,
// and its folder, which only this user can read. A file that holds something else is an error, and is left as it is.
func LoadIdentity(path string) (Identity, error) {
	identity, err := readIdentity(path)
	if errors.Is(err, fs.ErrNotExist) {
		identity, err = createIdentity(path)
	}
	if err != nil {
		return Identity{}, fmt.Errorf("identity file %s: %w", path, err)
	}
	return identity, nil
}

func readIdentity(path string) (identity Identity, err error) {
	file, err := os.Open(path)
	if err != nil {
		return identity, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxIdentityFile))
	if err != nil {
		return identity, err
	}
	// An editor may have saved it as UTF-16, which for ASCII only adds zeros and a byte-order mark.
	text = bytes.TrimPrefix(bytes.TrimPrefix(text, []byte{0xff, 0xfe}), []byte{0xfe, 0xff})
	err = identity.UnmarshalText(bytes.ReplaceAll(text, []byte{0}, nil))
	return identity, err
}

func createIdentity(path string) (Identity, error) {
	identity := NewIdentity()
	text, _ := identity.MarshalText() // it never fails
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return identity, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return identity, err
	}
	_, err = file.Write(append(text, '\n'))
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		_ = os.Remove(path) // half a key would be refused at every later start
	}
	return identity, err
}
