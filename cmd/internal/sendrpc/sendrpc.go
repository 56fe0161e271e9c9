// Package sendrpc raises one event in a session, or makes a call.
package sendrpc

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/p2pnet/p2pnet/cmd/internal/network"
	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/textio"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// maxRPCFile is more than any host takes, even as spaced hexadecimal.
const maxRPCFile = 64 << 20

// Options are the flags of send-rpc.
type Options struct {
	File                    string
	Hex, Typed, CBOR, Reply bool
	To                      bridge.Recipient
	Channel                 p2pnet.Channel
	Lane                    p2pnet.Lane
	Count                   int
}

// Run sends to the session at args[0] the event or call args[1], with the data args[2] if there is one.
func Run(ctx context.Context, via *network.Options, stdin io.Reader, args []string, o Options) error {
	err := o.send(ctx, via, stdin, args)
	readEnough := o.Reply && errors.Is(context.Cause(ctx), ui.ErrReaderGone)
	if errors.Is(err, context.Canceled) && o.Channel == p2pnet.ReliableOrdered && !readEnough {
		// Status 0 promises delivery, even to a caller that has closed stdout.
		return errors.New("interrupted before the host had acknowledged everything")
	}
	return problem.Unfinished(ctx, err, "everything was sent")
}

func (o Options) send(ctx context.Context, via *network.Options, stdin io.Reader, args []string) error {
	rpc, err := o.prepare(ctx, stdin, args[1], args[2:])
	if err != nil {
		return problem.Usage(err)
	}
	s, err := via.JoinAsTool(ctx, args[0])
	if err != nil {
		return err
	}
	defer s.Leave()
	s.Update() // for the players' names
	defer s.KeepUpdating()()
	if rpc.target, err = o.To.Target(s.Session); err != nil {
		return problem.Usage(err)
	}
	if err := s.CheckSize(rpc.Channel, len(rpc.payload.Data)); err != nil {
		return err
	}
	if o.Reply {
		return rpc.call(ctx, via.Out, s.Session, via.Timeout)
	}
	return s.Work(ctx, func(ctx context.Context, progress func()) error { return rpc.raise(ctx, via.Out, s.Session, progress) })
}

type outgoingRPC struct {
	Options
	name    string
	payload p2pnet.Payload
	target  p2pnet.Target
}

func (o Options) prepare(ctx context.Context, stdin io.Reader, name string, args []string) (*outgoingRPC, error) {
	err := cmp.Or(bridge.CheckName(name), bridge.CheckLane(o.Lane, o.Channel))
	switch {
	case err != nil:
		return nil, err
	case o.Count < 1:
		return nil, errors.New("--count must be at least 1")
	case o.Hex && o.Typed:
		return nil, errors.New("give --hex or --typed, not both")
	case o.CBOR && (o.Hex || o.Typed):
		return nil, errors.New("--value-cbor goes with neither --hex nor --typed")
	case o.File != "" && len(args) > 0:
		return nil, errors.New("give DATA or --file, not both")
	case o.Reply && o.To.Group():
		return nil, errors.New("a call goes to one peer: with --reply, --to is host or a peer's id or name")
	case o.Reply && o.Channel != p2pnet.ReliableOrdered:
		return nil, errors.New("a call is always reliable: leave out --channel with --reply")
	}
	data := []byte(strings.Join(args, ""))
	if o.File != "" {
		if data, err = readData(ctx, o.File, stdin); err != nil {
			return nil, err
		}
	}
	if o.Hex || o.Typed || o.CBOR {
		data, err = o.decodeData(data)
	}
	return &outgoingRPC{Options: o, name: name, payload: p2pnet.Payload{Typed: o.Typed || o.CBOR, Data: data}}, err
}

// readData can be interrupted, since a terminal or a pipe may never end.
func readData(ctx context.Context, path string, stdin io.Reader) ([]byte, error) {
	type result struct {
		data []byte
		err  error
	}
	done := make(chan result, 1)
	go func() {
		if path != "-" {
			file, err := os.Open(path)
			if err != nil {
				done <- result{nil, err}
				return
			}
			defer file.Close()
			stdin = file
		}
		data, err := io.ReadAll(io.LimitReader(stdin, maxRPCFile+1))
		if len(data) > maxRPCFile {
			err = fmt.Errorf("%s is too large: a message's limit is 1 MiB, unless the host has raised it", path)
		}
		done <- result{data, err}
	}()
	select {
	case r := <-done:
		return r.data, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (o Options) decodeData(data []byte) ([]byte, error) {
	data, err := io.ReadAll(textio.UTF8(bytes.NewReader(data)))
	if err != nil {
		return nil, err
	}
	text := strings.TrimPrefix(string(data), "\ufeff")
	if o.Typed {
		return events.CBOROf([]byte(text))
	}
	if o.CBOR {
		if data, err = base64.StdEncoding.DecodeString(strings.Trim(text, "\" \t\r\n")); err != nil {
			return nil, fmt.Errorf("not base64: %w", err)
		}
		return data, events.CheckCBOR(data)
	}
	digits := strings.NewReplacer("0x", "", "0X", "", ":", "").Replace(strings.Join(strings.Fields(text), ""))
	if data, err = hex.DecodeString(digits); err != nil {
		return nil, fmt.Errorf("not hexadecimal: %s", strings.TrimPrefix(err.Error(), "encoding/hex: "))
	}
	return data, nil
}

type sentEvent struct {
	Name         string  `json:"name"`
	Bytes        int     `json:"bytes"`
	Count        int     `json:"count"`
	Channel      string  `json:"channel"`
	Acknowledged bool    `json:"acknowledged"`
	Elapsed      float64 `json:"elapsed_ms"`
}

func (r *outgoingRPC) raise(ctx context.Context, out *ui.Output, s *p2pnet.Session, progress func()) error {
	event, start := p2pnet.NewEvent[p2pnet.Payload](r.name, r.Channel).Lane(r.Lane), time.Now()
	for sent := 0; sent < r.Count; {
		err := event.Raise(s, r.target, r.payload)
		if err == nil {
			sent++
			progress()
			err = r.pace(ctx, s)
		} else if errors.Is(err, p2pnet.ErrQueueFull) {
			err = r.waitRoom(ctx, s)
		}
		if errors.Is(err, p2pnet.ErrClosed) {
			return fmt.Errorf("the session was over after %d of %d, and those may not have arrived: %w", sent, r.Count, err)
		} else if err != nil {
			return err
		}
	}
	s.Flush()
	e := sentEvent{Name: r.name, Bytes: len(r.payload.Data), Count: r.Count, Channel: r.Channel.String()}
	text := ui.Sprintf("Sent %s (%s)", ui.Bold(r.name), ui.Count(e.Bytes, "byte"))
	if r.Count > 1 {
		text += ui.Sprintf(" %d times", r.Count)
	}
	if r.Channel == p2pnet.ReliableOrdered {
		if err := s.WaitAcked(ctx); err != nil {
			return fmt.Errorf("the host did not acknowledge %s: %w", r.name, err)
		}
		e.Acknowledged = true
		text += ui.Sprintf("; %s after %s", ui.Good("acknowledged"), ui.Latency(time.Since(start)))
	}
	e.Elapsed = events.Millis(time.Since(start))
	out.Event("sent", e, text)
	return nil
}

func (r *outgoingRPC) waitRoom(ctx context.Context, s *p2pnet.Session) error {
	if r.Lane == p2pnet.LaneBulk { // which WaitRoom leaves out
		return s.WaitAcked(ctx)
	}
	return s.WaitRoom(ctx, r.target, len(r.payload.Data))
}

// pace keeps unreliable messages within what the link takes, since their queue drops the excess.
func (r *outgoingRPC) pace(ctx context.Context, s *p2pnet.Session) error {
	const overhead = 64
	if budget := s.SendBudget(s.HostID()); r.Channel != p2pnet.ReliableOrdered && budget > 0 {
		time.Sleep(min(time.Second*time.Duration(len(r.payload.Data)+overhead)/time.Duration(budget), time.Second))
	}
	return ctx.Err()
}

type callReplyEvent struct {
	Name  string        `json:"name"`
	From  p2pnet.PeerID `json:"from"`
	RTT   float64       `json:"rtt_ms"`
	Bytes int           `json:"bytes"`
	events.Payload
}

func (r *outgoingRPC) call(ctx context.Context, out *ui.Output, s *p2pnet.Session, timeout time.Duration) error {
	call := p2pnet.NewCall[p2pnet.Payload, p2pnet.Payload](r.name).Lane(r.Lane)
	to, err := r.To.Peer(s)
	if err != nil {
		return err
	}
	for range r.Count {
		start := time.Now()
		limited, cancel := context.WithTimeout(ctx, timeout)
		answer, err := call.Do(limited, s, to, r.payload)
		cancel()
		switch {
		case errors.Is(err, context.DeadlineExceeded):
			return problem.Hint(fmt.Errorf("no answer to %s after %v", r.name, timeout), "--timeout sets how long to wait")
		case errors.Is(err, p2pnet.ErrNoHandler):
			return problem.Hint(err, "without --reply it is sent as an event")
		case err != nil:
			return err
		}
		e := callReplyEvent{r.name, to, events.Millis(time.Since(start)), len(answer.Data), events.DescribeData(answer)}
		out.Event("reply", e, ui.Escape(e.String()))
	}
	return nil
}
