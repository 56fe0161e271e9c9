package embedded

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
)

func open(t *testing.T, table *Table, run func(*Session) int) (int64, *Session) {
	t.Helper()
	handle, err := table.Open(func(s *Session, _ string) (func() int, error) { return func() int { return run(s) }, nil }, "")
	if err != nil {
		t.Fatal(err)
	}
	s, err := table.Find(handle)
	if err != nil {
		t.Fatal(err)
	}
	synctest.Wait()
	return handle, s
}

func TestAPanicEndsOnlyItsSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, s := open(t, new(Table), func(*Session) int { panic("out of cheese") })
		lines := drain(t, s)
		if len(lines) != 2 || !strings.Contains(lines[0], "out of cheese") || lines[1] != `{"event":"closed","status":1}` {
			t.Errorf("the events are %q", lines)
		}
		if err := s.Send("/peers"); !errors.Is(err, ErrEnded) {
			t.Errorf("a later command: %v", err)
		}
	})
}

func TestANewSessionWaitsForEarlierGoodbyes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var table Table
		goodbye := make(chan struct{})
		first, _ := open(t, &table, func(s *Session) int {
			<-s.Context().Done()
			<-goodbye
			return 0
		})
		table.Close(first)
		if _, err := table.Find(first); !errors.Is(err, ErrBadHandle) {
			t.Errorf("the closed handle: %v", err)
		}

		second, s := open(t, &table, func(*Session) int { return 3 })
		if lines := drain(t, s); second == first || table.Closing() != 1 || lines != nil {
			t.Errorf("during the goodbye: handles %d and %d, %d closing, events %q", first, second, table.Closing(), lines)
		}
		close(goodbye)
		synctest.Wait()
		if lines := drain(t, s); table.Closing() != 0 || len(lines) != 1 || !strings.Contains(lines[0], `"status":3`) {
			t.Errorf("after it: %d closing, events %q", table.Closing(), lines)
		}
	})
}
