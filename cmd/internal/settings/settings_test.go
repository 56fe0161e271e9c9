package settings

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
)

// resolve returns the value of each flag of the command that line names.
func resolve(t *testing.T, file, line string) (map[string]string, error) {
	t.Helper()
	root := &cobra.Command{Use: "p2pnet"}
	for _, name := range []string{"host", "join", "relay"} {
		cmd := &cobra.Command{Use: name}
		cmd.Flags().Uint16("port", map[string]uint16{"host": 7777, "relay": 7788}[name], "")
		cmd.Flags().String("password", "", "")
		cmd.Flags().String("identity", "", "keep the key in `FILE`")
		cmd.Flags().Duration("timeout", 30e9, "")
		if name == "host" {
			cmd.Flags().Int("max-players", 16, "")
			cmd.Flags().Bool("migrate", false, "")
			cmd.Flags().String("relay", "", "")
			cmd.Flags().StringSlice("stun", nil, "")
		}
		cmd.Flags().String("out", "", "")
		if name == "join" {
			OwnSection(cmd.Flags().Lookup("out"))
		}
		cmd.Flags().VisitAll(ParseStrictly)
		root.AddCommand(cmd)
	}
	cmd, args, err := root.Find(strings.Fields(line))
	if err != nil || cmd.ParseFlags(args) != nil {
		t.Fatalf("bad line %q", line)
	}
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	loaded, err := Load(root, path)
	if err != nil {
		return nil, err
	}
	applied, err := loaded.Apply(cmd)
	values := map[string]string{}
	for _, s := range applied {
		values[s.Flag.Name] = s.Flag.Value.String()
	}
	return values, err
}

func TestEachSettingComesFromTheStrongestSource(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("password: één\r\n")
	if err != nil {
		t.Fatal(err)
	}
	const sections = "timeout: 1s\nhost:\n  timeout: 2s\njoin:\n  timeout: 3s\n  port: 9\n"
	for _, c := range []struct{ file, env, line, key, want string }{
		{"", "", "host", "max-players", "16"},
		{"out: a\n", "P2PNET_OUT=b", "join", "out", ""},
		{"out: a\njoin:\n  out: c\n", "P2PNET_OUT=b", "join", "out", "c"},
		{"max-players: 4", "", "host", "max-players", "4"},
		{"max-players: 4", "P2PNET_MAX_PLAYERS=5", "host", "max-players", "5"},
		{"max-players: 4", "P2PNET_MAX_PLAYERS=5", "host --max-players 6", "max-players", "6"},
		{"max-players: 4", "P2PNET_MAX_PLAYERS=", "host", "max-players", "4"},
		{"Max_Players: 010", "", "host", "max-players", "10"},
		{sections, "", "host", "timeout", "2s"},
		{sections, "", "join", "timeout", "3s"},
		{sections, "", "relay", "timeout", "1s"},
		{sections, "P2PNET_TIMEOUT=4s", "host", "timeout", "4s"},

		{"port: 0", "", "host", "port", "0"},
		{"port: 5", "P2PNET_PORT=0", "host", "port", "0"},
		{"port: 5", "P2PNET_PORT=6", "host --port 0", "port", "0"},
		{"port: 5", "P2PNET_PORT=6", "join", "port", "0"},
		{"port: 5", "P2PNET_PORT=6", "relay", "port", "7788"},
		{sections, "P2PNET_PORT=6", "join", "port", "9"},

		{"password: 007", "", "join", "password", "007"},
		{"password: 1e3", "", "join", "password", "1e3"},
		{"password: no", "", "join", "password", "no"},
		{"password: null", "", "join", "password", "null"},
		{"password: a\njoin:\n  password: ''", "", "join", "password", ""},
		{"\ufeffpassword: a\r\n\r\nhost:\r\n", "", "join", "password", "a"},
		{utf16, "", "join", "password", "één"},
		{"# nothing\n---\npassword: a\n---\n", "", "join", "password", "a"},
		{"migrate: yes", "", "host", "migrate", "true"},
		{"stun: [a, b]", "", "host", "stun", "[a,b]"},
		{"stun: [a, b]", "", "host --stun c", "stun", "[c]"},
		{"relay: r:1\nrelay:\n  port: 2", "", "host", "relay", "r:1"},
		{"relay: r:1\nrelay:\n  port: 2", "", "relay", "port", "2"},

		{"host: &h\n  password: a\n  migrate: on\njoin:\n  <<: *h", "", "join", "password", "a"},
		{"host: &h\n  password: a\njoin:\n  <<: *h\n  password: b", "", "join", "password", "b"},
		{"common: &c {password: a}\njoin: {<<: *c}", "", "join", "password", "a"},
		{"common: &c {password: a}\njoin: {<<: *c}", "", "host", "password", ""},
		{"common: &c {password: a}\n<<: *c", "", "host", "password", "a"},
		{"x: &x {password: a}\ny: &y {password: b, timeout: 1s}\njoin: {<<: [*x, *y]}", "", "join", "password", "a"},
		{"x: &x {timeout: 1s}\ny: &y {<<: *x}\njoin: {<<: *y}", "", "join", "timeout", "1s"},
		{"secret: &s a\njoin: {password: *s}", "", "join", "password", "a"},
		{"password:\ta\t# tabs between words are YAML", "", "join", "password", "a"},
	} {
		t.Run(c.key, func(t *testing.T) {
			if name, value, ok := strings.Cut(c.env, "="); ok {
				t.Setenv(name, value)
			}
			if values, err := resolve(t, c.file, c.line); err != nil || values[c.key] != c.want {
				t.Errorf("%+v: got %q, %v", c, values[c.key], err)
			}
		})
	}
}

func TestMistakesAreNamedWithTheirPlace(t *testing.T) {
	for _, c := range []struct{ file, env, want string }{
		{"\nmax-playres: 4", "", `line 2: unknown key "max-playres"; did you mean "max-players"?`},
		{"join:\n  migrate: true", "", `unknown key "migrate" for join`},
		{"hots:\n  port: 1", "", `section "hots" is not a command; did you mean "host"?`},
		{"port: 1\nport: 2", "", "line 2: \"port\" is already set on line 1"},
		{"port: 70000", "", `config.yaml: line 1: invalid value "70000" for "port": expected a number from 0 to 65535`},
		{"timeout: 5", "", "expected a duration"},
		{"timeout: -5s", "", "expected a duration"},
		{"password: !secret", "", "needs quotes"},
		{"password: &secret", "", "needs quotes"},
		{"password: #secret\nport: 1", "", "needs quotes"},
		{"port: 1\npassword: #secret", "", "needs quotes"},
		{"host:\n\tport: 1", "", "line 2 has a tab"},
		{"\ufeff\tport: 1", "", "line 1 has a tab"},
		{"host:\r\tport: 1\r", "", "line 2 has a tab"},
		{"port\t1", "", "line 1 has a tab"},
		{"port: 1\n\t2", "", "line 2 has a tab"},
		{"port:\u00a01", "", "line 1 has a no-break space"},
		{"password: &p a\nhost:\n  <<: *p", "", "line 3: << takes *NAME"},
		{"host: &h\n  port: 1\njoin:\n  password: *h", "", `line 4: "password" takes a plain value`},
		{"host: &h\n  <<: *h", "", "merge the section that holds it"},
		{"common: &c {pasword: a}\njoin: {<<: *c}", "", `unknown key "pasword" for join`},
		{"hots: &h {password: a}\njoin: {<<: *h}", "", `did you mean "host"?`},
		{"unused: &u {password: a}", "", `section "unused" is not a command`},
		{"secret: &s a\npasword: *s", "", `unknown key "pasword"`},
		{"identity: $P2P_UNSET/key", "", "line 1: cannot tell where $P2P_UNSET/key is: the variable P2P_UNSET is not set"},
		{"identity: ~no-such-user/key", "", "cannot tell where"},
		{"port=1", "", `"key: value"`},
		{"a: [", "", "line 1"},
		{"", "P2PNET_MAX_PLAYERS=many", `P2PNET_MAX_PLAYERS: invalid value "many"`},
		{"", "P2PNET_PASS=x", "did you mean P2PNET_PASSWORD?"},
		{"", "P2PNET_MAXPLAYERS=4", "unknown setting P2PNET_MAXPLAYERS"},
	} {
		t.Run(c.want, func(t *testing.T) {
			if name, value, ok := strings.Cut(c.env, "="); ok {
				t.Setenv(name, value)
			}
			if _, err := resolve(t, c.file, "host"); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestPathsAreExpandedWhereverTheyComeFrom(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("HOME", "/home/ada")
	t.Setenv("USERPROFILE", "/home/ada")
	for path, want := range map[string]string{
		"~/key": "/home/ada/key", "~": "/home/ada", "$HOME/key": "/home/ada/key", "${HOME}/a/b": "/home/ada/a/b",
		`%USERPROFILE%\key`: `/home/ada\key`, "./~/key": "./~/key", "~key": "~key", "$key": "$key", "a/~/key": "a/~/key",
	} {
		for _, c := range []struct{ file, env, line string }{
			{"identity: '" + path + "'", "", "join"}, {"", path, "join"}, {"", "", "join --identity=" + path},
		} {
			t.Setenv("P2PNET_IDENTITY", c.env)
			if values, err := resolve(t, c.file+"\npassword: ~/word", c.line); err != nil || values["identity"] != want || values["password"] != "~/word" {
				t.Errorf("%+v: got %q, %v", c, values, err)
			}
		}
	}
}

func FuzzConfigFile(f *testing.F) {
	f.Add([]byte("name: &n Ada\nhost:\n  name: *n\n  stun: [a, b]\n"))
	f.Add([]byte("a: &a {b: *a}"))
	f.Add([]byte("a: &a {b: 1, <<: [*a, *a]}"))
	f.Add([]byte(`"": &a {"": *a}`))
	f.Fuzz(func(t *testing.T, file []byte) {
		entries, _ := parseFile(bytes.NewReader(file))
		for _, e := range entries {
			if e.line < 1 {
				t.Fatalf("%+v has no line", e)
			}
		}
	})
}
