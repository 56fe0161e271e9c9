package joincode

import (
	"errors"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
)

var home = netip.MustParseAddrPort("192.168.1.10:7777")

func TestKnownCodes(t *testing.T) {
	for text, want := range map[string]string{
		"192.168.1.10:7777":          "60N00GM7K1T",
		"[::ffff:192.168.1.10]:7777": "60N00GM7K1T",
		"0.0.0.0:36":                 "0000000014U",
		"255.255.255.255:65535":      "7ZZZZZZZZZS",
	} {
		addr := netip.MustParseAddrPort(text)
		if got, err := EncodeChecked(addr); got != want || err != nil {
			t.Errorf("EncodeChecked(%v) = %q, %v; want %q", addr, got, err, want)
		}
		if got, err := Decode(want); got.Addr() != addr.Addr().Unmap() || got.Port() != addr.Port() || err != nil {
			t.Errorf("Decode(%q) = %v, %v", want, got, err)
		}
	}
}

func TestDecodeForgivesHowCodesArrive(t *testing.T) {
	for _, code := range []string{
		"60n00gm7k1", "60N00-GM7K1", " 60N 00G M7K1\r\n", `"60N00GM7K1"`, "'60N00GM7K1'", "`60N00GM7K1`",
		"“60N00–GM7K1”", "«60N00—GM7K1»", "60N00−GM7K1", "60N00\u2011GM7K1", "\ufeff60N00\u00a0GM7K1\u200b",
		"6ONooGM7KI", "60N00GM7Kl", "60N00GM7K1-t", "６０Ｎ００－ｇｍ７Ｋ１",
	} {
		if got, err := Decode(code); got != home || err != nil {
			t.Errorf("Decode(%q) = %v, %v", code, got, err)
		}
	}
}

func wantInvalid(t *testing.T, err error, cause string) {
	t.Helper()
	if !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), cause) {
		t.Errorf("got error %v, want ErrInvalid naming %q", err, cause)
	}
}

func TestParseNamesWhatIsWrong(t *testing.T) {
	for text, cause := range map[string]string{
		"":                      "wrong length",
		"60N00GM7K":             "not 9",
		"60N00GM7K1TT":          "not 12",
		"60N0UGM7K1":            "character 5 is 'U'",
		"60N00GM7K\x1b":         `'\x1b'`,
		"80N00GM7K1":            "0 to 7",
		"60N00GM000":            "port 0",
		"60N00GM7K1V":           "check symbol",
		"P300000000000":         "version 3",
		seal('1', []byte{0, 0}): "header",
		seal('2', []byte{1, 0, 1, 2, 3, 4, 0, 1}):             "header",
		seal('2', []byte{0, 0, 0}):                            "header",
		seal('2', []byte{0, 0, 5}):                            "header",
		seal('2', []byte{0, 0, 1, 3}):                         "header",
		seal('2', []byte{0, 0, 1, formSteam, 1, 2}):           "header",
		seal('2', []byte{0, 0, 1, formText, 1, 9, 'a', 'b'}):  "header",
		seal('2', []byte{0, 0, 1, formText, 1, 1, 'a', 0x1b}): "printable",
		"P100000000000":                                       "checksum",
		seal('1', []byte{9, 0}):                               "header",
		seal('1', []byte{1, 1, 1, 2, 3, 4, 0, 1}):             "header",
		seal('1', []byte{0x81, 0, 1, 2, 3, 4, 0, 1}):          "header",
		seal('1', []byte{1, 0, 1, 2, 3, 4, 0, 0}):             "port 0",
	} {
		_, err := Parse(text)
		wantInvalid(t, err, cause)
	}
}

func TestEncodeRefusesWhatDoesNotFit(t *testing.T) {
	_, err := Encode(netip.MustParseAddrPort("[::1]:7777"))
	wantInvalid(t, err, "IPv6")
	_, err = Encode(netip.MustParseAddrPort("10.0.0.1:0"))
	wantInvalid(t, err, "port 0")
	_, err = Encode(netip.AddrPort{})
	wantInvalid(t, err, "no address")
	_, err = Invite{}.Encode()
	wantInvalid(t, err, "not 0")
	_, err = Invite{Addrs: slices.Repeat([]netip.AddrPort{home}, 9)}.Encode()
	wantInvalid(t, err, "not 9")
}

func fullInvite(tb testing.TB) (Invite, string) {
	tb.Helper()
	inv := Invite{
		Addrs:   slices.Repeat([]netip.AddrPort{home, netip.MustParseAddrPort("[2001:db8::7]:9")}, MaxAddrs/2),
		HostKey: [32]byte{1, 2, 31: 3},
	}
	text, err := inv.Encode()
	if err != nil {
		tb.Fatal(err)
	}
	return inv, text
}

func TestInviteSurvivesLowerCaseAndLineBreaks(t *testing.T) {
	want, text := fullInvite(t)
	got, err := Parse(strings.ToLower(text[:40] + "\r\n" + text[40:]))
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v, %v; want %v", got, err, want)
	}
}

var (
	onSteam     = Endpoint{"steam", "steam:76561198000000001"}
	onBluetooth = Endpoint{"bluetooth", "bt:00:1A:7D:DA:71:13"}
)

func mixedInvite(tb testing.TB) string {
	tb.Helper()
	text, err := Invite{Addrs: []netip.AddrPort{home}, Endpoints: []Endpoint{onSteam, onBluetooth}}.Encode()
	if err != nil {
		tb.Fatal(err)
	}
	return text
}

// Both are the examples in docs/spec/codes.md.
func TestSecondVersionIsWrittenOnlyForEndpoints(t *testing.T) {
	plain, _ := Invite{Addrs: []netip.AddrPort{home, netip.MustParseAddrPort("[2001:db8::1]:7777")}}.Encode()
	if want := "P1081C1A0118F628011PW00000000000000000008YC6N1D7RD"; plain != want {
		t.Errorf("got %s, want %s", plain, want)
	}
	if got, want := mixedInvite(t), "P2040C1A0118F620G104800082BS6020G039YXMW8KB1CKN7G"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEndpointsComeBackAsWritten(t *testing.T) {
	for _, e := range []Endpoint{
		onSteam, onBluetooth, {"steam", "steam:007"}, {"steam", "76561198000000001"}, {"bluetooth", "bt:00:1a:7d:da:71:13"},
		{"bluetooth", onSteam.Address}, {strings.Repeat("n", 16), strings.Repeat("a", 64)},
	} {
		want := Invite{Endpoints: []Endpoint{e, onSteam}, HostKey: [32]byte{7}}
		text, err := want.Encode()
		if got, _ := Parse(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%v came back as %v, %v", want, got, err)
		}
	}
	for _, e := range []Endpoint{{}, {"steam", ""}, {"a b", "c"}, {"a", "é"}, {"a", strings.Repeat("a", 65)}} {
		_, err := Invite{Endpoints: []Endpoint{e}}.Encode()
		wantInvalid(t, err, "printable")
	}
	_, err := Invite{Endpoints: slices.Repeat([]Endpoint{onSteam}, 5)}.Encode()
	wantInvalid(t, err, "not 5")
}

func TestEveryTypoIsNoticed(t *testing.T) {
	_, invite := fullInvite(t)
	for _, text := range []string{"60N00GM7K1T", invite, mixedInvite(t)} {
		for i := range len(text) {
			for _, digit := range digits {
				typo := text[:i] + string(digit) + text[i+1:]
				if _, err := Parse(typo); err == nil && typo != text {
					t.Fatalf("%s was accepted in place of %s", typo, text)
				}
			}
		}
	}
	for i := range len(invite) {
		if _, err := Parse(invite[:i]); err == nil {
			t.Fatalf("an invite cut to %d characters was accepted", i)
		}
	}
}

func FuzzParse(f *testing.F) {
	_, invite := fullInvite(f)
	for _, seed := range []string{"60N00GM7K1", "“6onoo–gm7k1t”", invite, mixedInvite(f), "\x00\x00\x02\x02abcdef\x00\x01\x02abc", "\x01\x00\x0a\x00\x00\x01\x1e\x61"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// The sealed forms get past the checksum.
		for _, text := range []string{text, seal('1', []byte(text)), seal('2', []byte(text))} {
			inv, err := Parse(text)
			if err != nil {
				wantInvalid(t, err, "")
				continue
			}
			encoded, err := inv.Encode()
			if err != nil {
				t.Fatal(err)
			}
			if again, err := Parse(encoded); err != nil || !reflect.DeepEqual(again, inv) {
				t.Fatalf("%v came back as %v, %v", inv, again, err)
			}
		}
	})
}
