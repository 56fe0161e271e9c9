package p2pnet_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

func TestTraceAndLogTellTheWholeStoryByClose(t *testing.T) {
	inLab(t, func(l *lab) {
		var trace, log bytes.Buffer
		host := l.host(p2pnet.Config{})
		client := l.join(host, lan, p2pnet.Config{
			Logger: slog.New(slog.NewTextHandler(&log, nil)),
			Trace: func(p p2pnet.Packet) {
				fmt.Fprintf(&trace, "sent=%t %s\n", p.Sent, p.Kind)
				for _, f := range p.Frames {
					fmt.Fprintf(&trace, "sent=%t %s %s %q\n", p.Sent, f.Kind, f.Detail, f.Data)
				}
			},
		})
		must(l, chat.RaiseToOthers(host.Session, "hello"))
		must(l, loose.RaiseToHost(client.Session, []byte("hi")))
		l.run(time.Second)
		must(l, l.quit(client))
		for _, want := range []string{
			"sent=true hello", "sent=false offer", "sent=true finish", " welcome ", `hello"`,
			`sent=false message bytes=16 event "chat"`, `sent=true unreliable bytes=13 event "loose"`, "sent=true message bytes=8 bye",
		} {
			if !strings.Contains(trace.String(), want) {
				l.Errorf("the trace lacks %q", want)
			}
		}
		if text := log.String(); !strings.Contains(text, "msg=connected peer=2") || !strings.Contains(text, "reason=left") {
			l.Errorf("the log is %s", text)
		}
	})
}

// field returns a frame's field, or the zero Value.
func field(f p2pnet.Frame, key string) slog.Value {
	for _, attr := range f.Fields {
		if attr.Key == key {
			return attr.Value
		}
	}
	return slog.Value{}
}

// streamTally adds up the reliable frames and chat messages of one direction.
type streamTally struct{ bytes, repeated, resent, end, chats int64 }

func (t *streamTally) add(p p2pnet.Packet) {
	for _, f := range p.Frames {
		if f.Kind == "message" && field(f, "type").String() == "event" && field(f, "name").String() == "chat" {
			t.chats++
		}
		if f.Kind != "reliable" || field(f, "lane").Int64() != 0 {
			continue
		}
		size := field(f, "bytes").Int64()
		t.bytes, t.end = t.bytes+size, max(t.end, int64(field(f, "offset").Uint64())+size)
		if field(f, "repeat").Bool() {
			t.repeated += field(f, "repeat_bytes").Int64()
		} else if field(f, "resends").Int64() > 0 {
			t.resent += size
		}
	}
}

func TestTraceTellsRepeatsFromNewBytes(t *testing.T) {
	inLab(t, func(l *lab) {
		var out, in streamTally
		tally := func(into *streamTally, sent bool) func(p2pnet.Packet) {
			return func(p p2pnet.Packet) {
				if p.Sent == sent {
					into.add(p)
				}
			}
		}
		host := l.host(p2pnet.Config{Trace: tally(&in, false)})
		client := l.join(host, netsim.Link{Delay: 30 * time.Millisecond, Loss: 0.1}, p2pnet.Config{Trace: tally(&out, true)})
		for range 200 {
			must(l, chat.RaiseToHost(client.Session, "hello"))
			l.run(20 * time.Millisecond)
		}
		l.run(2 * time.Second)
		must(l, l.quit(client))
		must(l, l.quit(host))
		if out.chats != 200 || out.repeated < out.end/2 || out.bytes-out.repeated-out.resent != out.end {
			l.Errorf("each byte should leave once as new, and most again as repeats: %+v", out)
		}
		if in.repeated == 0 || in.bytes-in.repeated != in.end {
			l.Errorf("each byte should arrive once as new: %+v", in)
		}
	})
}
