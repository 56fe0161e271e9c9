package typo

import "testing"

func TestClosestFindsSlipsOnly(t *testing.T) {
	keys := []string{"max-players", "name", "game", "port"}
	for word, want := range map[string]string{"max-playres": "max-players", "nam": "name", "prot": "port", "binary": ""} {
		if got, _ := Closest(word, keys); got != want {
			t.Errorf("%s: got %q, want %q", word, got, want)
		}
	}
}
