package embedded

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// drain polls until no event is left.
func drain(t *testing.T, s *Session) (lines []string) {
	t.Helper()
	buffer := make([]byte, 1<<16)
	for {
		polled, err := s.Poll(buffer, false)
		if err != nil {
			t.Fatal(err)
		}
		if !polled.Found {
			return lines
		}
		lines = append(lines, string(buffer[:polled.Size]))
	}
}

func TestAGameThatFallsBehindLosesOnlyOldReadings(t *testing.T) {
	const rounds = 1000
	s := newSession()
	for i := range rounds {
		s.events.emit(events.Motion{ID: 7, Buffered: i})
		s.events.emit(events.Chat{Text: fmt.Sprint(i)})
	}
	var chats int
	var motions []string
	for _, line := range drain(t, s) {
		if strings.Contains(line, `"motion"`) {
			motions = append(motions, line)
		} else if strings.Contains(line, fmt.Sprintf(`"text":"%d"`, chats)) {
			chats++
		}
	}
	if chats != rounds || len(motions) > thinAbove/entryCost || !strings.Contains(motions[len(motions)-1], `"buffered":999`) {
		t.Errorf("got %d chats in order, and %d motions that end with %s", chats, len(motions), motions[len(motions)-1])
	}
	if s.events.backlog != 0 || len(s.events.newest) != 0 {
		t.Errorf("the empty queue counts %d bytes and %d subjects", s.events.backlog, len(s.events.newest))
	}
}

func TestLoggingCannotGrowAFullQueue(t *testing.T) {
	s := newSession()
	for range 2 * fullAbove / 1000 {
		fmt.Fprintln(s.LogWriter(), strings.Repeat("x", 1000))
	}
	if !s.events.full() || s.events.backlog > fullAbove+2000 {
		t.Errorf("%d bytes wait, want just over %d", s.events.backlog, fullAbove)
	}
}

func TestWaitingCommandsAreBounded(t *testing.T) {
	for line, want := range map[string]int{"/peers": maxWaiting, "/" + strings.Repeat("x", maxCommand-1): maxWaitingBytes / maxCommand} {
		s, accepted := newSession(), 0
		for accepted <= want && s.Send(line) == nil {
			accepted++
		}
		if err := s.Send(line); accepted != want || !errors.Is(err, p2pnet.ErrQueueFull) {
			t.Errorf("of %d bytes each, %d commands were taken, and then: %v; want %d", len(line), accepted, err, want)
		}
		s.commands.take()
		if err := s.Send(line); err != nil {
			t.Errorf("after one has had its turn: %v", err)
		}
	}
	if err := newSession().Send("/" + strings.Repeat("x", maxCommand)); !errors.Is(err, p2pnet.ErrTooLarge) {
		t.Errorf("a command that is one byte too long: %v", err)
	}
}
