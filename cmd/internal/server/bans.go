package server

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"github.com/p2pnet/p2pnet/cmd/internal/dump"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/textio"
	"github.com/p2pnet/p2pnet/internal/atomicfile"
	"github.com/p2pnet/p2pnet/internal/bridge"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	banFileHeader = `# p2pnet bans: KEY [ADDRESS] ["NAME" ["REASON"]]`
	// maxBanFile has room for the longest list that a session takes, in UTF-16.
	maxBanFile = 32 << 20
)

// A banFile is the file of --bans. docs/spec/files.md has its format.
type banFile struct {
	path     string
	bans     []p2pnet.Ban
	comments []string // which outlast a rewrite
}

// openBans reads the file, if it exists.
func openBans(path string) (bridge.Bans, error) {
	if err := checkPlace("--bans", path); err != nil {
		return bridge.Bans{}, err
	}
	f := &banFile{path: path}
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		err = f.read(file)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return bridge.Bans{}, problem.Usagef("cannot read the bans in %s: %w", path, err)
	}
	return bridge.Bans{Initial: f.bans, Store: f.write}, nil
}

// checkPlace refuses a path that could not be read back after it has been written.
func checkPlace(flag, path string) error {
	if path == "-" {
		return problem.Usagef("%s needs a file's name", flag)
	}
	if err := dump.CheckSavePath(path); err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return problem.Usagef("%s needs a regular file, which %s is not", flag, path)
	}
	return nil
}

func (f *banFile) read(r io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(r, maxBanFile+1))
	if err != nil {
		return err
	}
	if len(data) > maxBanFile {
		return fmt.Errorf("it is larger than %d MiB", maxBanFile>>20)
	}
	for line := range textio.Lines(bytes.NewReader(data)) {
		text, err := strings.TrimSpace(line.Text), line.Err
		switch {
		case err != nil, text == banFileHeader:
		case strings.HasPrefix(text, "#"):
			f.comments = append(f.comments, text)
		default:
			var ban p2pnet.Ban
			ban, err = parseBan(text)
			f.bans = append(f.bans, ban)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", line.Number, err)
		}
	}
	return nil
}

func parseBan(line string) (ban p2pnet.Ban, err error) {
	texts := ""
	if i := strings.IndexByte(line, '"'); i >= 0 {
		line, texts = line[:i], line[i:]
	}
	words := strings.Fields(line)
	if len(words) == 0 || len(words) > 2 {
		return ban, errors.New(`expected KEY [ADDRESS] ["NAME" ["REASON"]]`)
	}
	if err := ban.Key.UnmarshalText([]byte(words[0])); err != nil {
		return ban, err
	}
	if len(words) == 2 {
		if ban.Addr, err = netip.ParseAddr(words[1]); err != nil {
			return ban, fmt.Errorf("%.50q is not an IP address; a name goes in double quotes", words[1])
		}
	}
	for _, field := range []*string{&ban.Name, &ban.Reason} {
		if quoted, err := strconv.QuotedPrefix(texts); err == nil {
			*field, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it
			texts = strings.TrimSpace(texts[len(quoted):])
		}
	}
	if texts != "" {
		return ban, fmt.Errorf("unexpected %.40q; the name and the reason each go in double quotes", texts)
	}
	return ban, nil
}

func (f *banFile) format(bans []p2pnet.Ban) []byte {
	var text bytes.Buffer
	fmt.Fprintln(&text, banFileHeader)
	for _, comment := range f.comments {
		fmt.Fprintln(&text, comment)
	}
	for _, ban := range bans {
		fmt.Fprint(&text, ban.Key)
		if ban.Addr.IsValid() {
			fmt.Fprint(&text, " ", ban.Addr)
		}
		fmt.Fprintf(&text, " %q %q\n", ban.Name, ban.Reason)
	}
	return text.Bytes()
}

// write makes a new file that only its owner can read, since it holds players' addresses.
func (f *banFile) write(bans []p2pnet.Ban) error {
	atomicfile.RemoveLeftovers(f.path)
	if err := atomicfile.Write(f.path, f.format(bans), 0o600); err != nil {
		return fmt.Errorf("cannot write %s: %w", f.path, err)
	}
	return nil
}
