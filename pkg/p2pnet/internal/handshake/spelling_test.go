package handshake

import "testing"

// spellings returns one password's secret as a peer holds it that typed it in NFC, in NFD and in neither.
func spellings(salt [saltSize]byte) []Secret {
	return []Secret{Derive("d\u00e9j\u00e0", salt), Derive("de\u0301ja\u0300", salt), Derive("d\u00e9ja\u0300", salt)}
}

// asTyped is the secret of a release that knows no other spelling.
func asTyped(s Secret) Secret { return Secret{Set: true, Salt: s.Salt, PSK: s.PSK} }

func TestSpellingsOfAPasswordAgree(t *testing.T) {
	all := spellings([saltSize]byte{9})
	for h, host := range all {
		for j, joiner := range all {
			b := newBench(host)
			b.normalizes = true
			mustAgree(t, b, joiner)
			if n := len(b.acceptor.guesses.recent); n > 0 {
				t.Errorf("spelling %d at a host with %d counted as %d wrong guesses", j, h, n)
			}
			if j < 2 || j == h {
				mustAgree(t, newBench(host), asTyped(joiner))
			}
			if h < 2 || j == h {
				mustAgree(t, newBench(asTyped(host)), joiner)
			}
		}
	}
}

func TestAWrongPasswordIsOneGuessHoweverItIsSpelled(t *testing.T) {
	wrong := Secret{Set: true, Salt: [saltSize]byte{9}, PSK: [32]byte{2}, Respelled: [][32]byte{{3}, {4}}}
	right := stretched(1)
	right.Respelled = [][32]byte{{5}}
	b := newBench(right)
	b.normalizes = true
	for range guessesPerIP {
		if _, _, err := b.dial(wrong); codeOf(err) != WrongPassword {
			t.Fatal(err)
		}
	}
	if _, _, err := b.dial(right); codeOf(err) != Busy {
		t.Errorf("past the limit: %v", err)
	}
	if _, _, err := newBench(stretched(1)).dial(wrong); codeOf(err) != WrongPassword {
		t.Errorf("at a host that is offered each spelling: %v", err)
	}
}
