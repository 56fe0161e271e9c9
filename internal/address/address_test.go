package address

import "testing"

func TestParseReadsEveryForm(t *testing.T) {
	for text, want := range map[string]Address{
		"relay.example":    {"relay.example", 7, false},
		"10.0.0.1:80":      {"10.0.0.1", 80, true},
		":0":               {"", 0, true},
		"::1":              {"::1", 7, false},
		"[::1]":            {"::1", 7, false},
		"[fe80::a%eth0]:9": {"fe80::a%eth0", 9, true},
	} {
		if got, err := Parse(" "+text+" ", 7); err != nil || got != want {
			t.Errorf("%q gives %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"a:", "a:65536", "a:-1", "a:http", "a:b:c"} {
		if got, err := Parse(text, 7); err == nil {
			t.Errorf("%q gives %+v", text, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("[::ffff:10.0.0.1]:80")
	f.Add("'::1 80'")
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := ParseIPPort(text, 7); err == nil && (!got.IsValid() || got.Addr().Is4In6()) {
			t.Errorf("%q gives %v", text, got)
		}
	})
}

func TestAPortIsNoPartOfAZone(t *testing.T) {
	if ip, err := ParseIP("[fe80::1%eth0]:7777"); err == nil {
		t.Errorf("got the address %v", ip)
	}
}
