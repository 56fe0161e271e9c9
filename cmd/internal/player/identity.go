package player

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/textio"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// loadIdentity reads the key in a file, which it makes if it is missing.
func loadIdentity(path string) (p2pnet.Identity, error) {
	identity, err := readIdentity(path)
	if errors.Is(err, fs.ErrNotExist) {
		identity, err = createIdentity(path)
	}
	if err != nil {
		return identity, problem.Usagef("identity file %s: %w", path, err)
	}
	return identity, nil
}

func readIdentity(path string) (identity p2pnet.Identity, err error) {
	file, err := os.Open(path)
	if err != nil {
		return identity, err
	}
	defer file.Close()
	text, err := io.ReadAll(textio.UTF8(io.LimitReader(file, 4096)))
	if err == nil {
		err = identity.UnmarshalText(text)
	}
	return identity, err
}

func createIdentity(path string) (p2pnet.Identity, error) {
	identity := p2pnet.NewIdentity()
	text, err := identity.MarshalText()
	if err != nil {
		return identity, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return identity, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return identity, err
	}
	_, err = file.Write(append(text, '\n'))
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path) // half a key would be refused at every later start
	}
	return identity, err
}
