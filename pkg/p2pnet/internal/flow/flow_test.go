package flow

import "testing"

func TestWindowOpensAsTheSlowestRecipientAcknowledges(t *testing.T) {
	released := 0
	sender, fast, slow := NewAccount(func(n int) { released += n }), NewAccount(nil), NewAccount(nil)
	for end := uint64(grain); end <= 3*grain; end += grain {
		fast.Charge(sender, grain, end)
		slow.Charge(sender, grain, end)
	}
	sender.Consume(4 * grain) // one part was for the host alone
	for _, step := range []struct {
		what string
		do   func()
		want int
	}{
		{"the game has taken everything", sender.Reopen, grain},
		{"the fast one has everything", func() { fast.Acknowledge(3 * grain) }, grain},
		{"the slow one has a third", func() { slow.Acknowledge(grain + 1) }, 2 * grain},
		{"the slow one is gone", slow.Close, 4 * grain},
	} {
		step.do()
		if released != step.want {
			t.Errorf("%s: %d bytes are released, want %d", step.what, released, step.want)
		}
	}
	if !sender.Settled() || !fast.Settled() || !slow.Settled() {
		t.Error("something is still owed")
	}
}
