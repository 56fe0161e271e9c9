package cmd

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

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/textio"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// maxRPCFile is more than any host takes, even as spaced hexadecimal.
const maxRPCFile = 64 << 20

type sendRPCOptions struct {
	file                    string
	hex, typed, cbor, reply bool
	to                      recipient
	channel                 string
	count                   int
}

func newSendRPCCmd(a *app) *cobra.Command {
	o := sendRPCOptions{channel: "reliable"}
	cmd := &cobra.Command{
		Use:   "send-rpc TARGET NAME [DATA]",
		Short: "Raise an event in a session, or make a call",
		Long: `Raise the event NAME in a session, to its host unless --to says otherwise. On
the reliable channel, exit 0 means that the host has acknowledged every byte, so
a signal before that makes it exit 1.

With --reply it is a call, and the answer is printed. "p2pnet host" and
"p2pnet join" answer the call echo.`,
		Example: `  p2pnet send-rpc 60N00GM7K1 greet hello --to all
  p2pnet send-rpc 60N00GM7K1 hit '{"Damage": 25}' --typed
  p2pnet send-rpc 60N00GM7K1 level --file level.bin
  p2pnet send-rpc 60N00GM7K1 echo hello --reply`,
		Args: namedArgs,
	}
	flags := cmd.Flags()
	flags.StringVar(&o.file, "file", "", "read the data from `FILE`; - is stdin")
	flags.BoolVar(&o.hex, "hex", false, "the data is hexadecimal")
	flags.BoolVar(&o.typed, "typed", false, "the data is JSON, to send as a typed event's payload")
	flags.BoolVar(&o.cbor, "value-cbor", false, "the data is a typed event's payload in base64, as value_cbor shows it")
	parsedVar(cmd, &o.to, "to", "send to `WHO`: host (the default), all or a peer's id", parseRecipient)
	completeWith(cmd, "to", "host", "all")
	choiceVar(cmd, &o.channel, "channel", "the `CHANNEL`: reliable, unreliable or sequenced", channelNames...)
	flags.IntVar(&o.count, "count", 1, "send it `N` times")
	flags.BoolVar(&o.reply, "reply", false, "make a call, and print the answer")
	network := addNetworkFlags(a, cmd, 0)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := o.send(cmd.Context(), a, network, args)
		readEnough := o.reply && errors.Is(context.Cause(cmd.Context()), ui.ErrReaderGone)
		if errors.Is(err, context.Canceled) && o.channel == "reliable" && !readEnough {
			// Status 0 promises delivery, even to a caller that has closed stdout.
			return errors.New("interrupted before the host had acknowledged everything")
		}
		return unfinished(cmd.Context(), err, "everything was sent")
	}
	return cmd
}

func (o sendRPCOptions) send(ctx context.Context, a *app, network *networkFlags, args []string) error {
	rpc, err := o.prepare(ctx, a.in, args[1], args[2:])
	if err != nil {
		return usageError(err)
	}
	s, err := network.joinAsTool(ctx, args[0])
	if err != nil {
		return err
	}
	defer s.leave()
	defer keepUpdating(s.Session)()
	if err := checkSize(s.Session, rpc.on, len(rpc.payload.Data)); err != nil {
		return err
	}
	if o.reply {
		return rpc.call(ctx, a.out, s.Session, network.timeout)
	}
	return s.work(ctx, func(ctx context.Context, progress func()) error { return rpc.raise(ctx, a.out, s.Session, progress) })
}

type outgoingRPC struct {
	sendRPCOptions
	name    string
	on      p2pnet.Channel
	payload p2pnet.Payload
}

func (o sendRPCOptions) prepare(ctx context.Context, stdin io.Reader, name string, args []string) (*outgoingRPC, error) {
	channel, err := channelNamed(o.channel)
	switch err = errors.Join(err, checkRPCName(name)); {
	case err != nil:
		return nil, err
	case o.count < 1:
		return nil, errors.New("--count must be at least 1")
	case o.hex && o.typed:
		return nil, errors.New("give --hex or --typed, not both")
	case o.cbor && (o.hex || o.typed):
		return nil, errors.New("--value-cbor goes with neither --hex nor --typed")
	case o.file != "" && len(args) > 0:
		return nil, errors.New("give DATA or --file, not both")
	case o.reply && o.to.group:
		return nil, errors.New("a call goes to one peer: with --reply, --to is host or a peer's id")
	case o.reply && channel != p2pnet.ReliableOrdered:
		return nil, errors.New("a call is always reliable: leave out --channel with --reply")
	}
	data := []byte(strings.Join(args, ""))
	if o.file != "" {
		if data, err = readData(ctx, o.file, stdin); err != nil {
			return nil, err
		}
	}
	if o.hex || o.typed || o.cbor {
		data, err = o.decodeData(data)
	}
	return &outgoingRPC{o, name, channel, p2pnet.Payload{Typed: o.typed || o.cbor, Data: data}}, err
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

func (o sendRPCOptions) decodeData(data []byte) ([]byte, error) {
	data, err := io.ReadAll(textio.UTF8(bytes.NewReader(data)))
	if err != nil {
		return nil, err
	}
	text := strings.TrimPrefix(string(data), "\ufeff")
	if o.typed {
		return cborOf([]byte(text))
	}
	if o.cbor {
		if data, err = base64.StdEncoding.DecodeString(strings.Trim(text, "\" \t\r\n")); err != nil {
			return nil, fmt.Errorf("not base64: %w", err)
		}
		return data, checkCBOR(data)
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
	event, start := p2pnet.NewEvent[p2pnet.Payload](r.name, r.on), time.Now()
	for sent := 0; sent < r.count; {
		err := event.Raise(s, r.to.target, r.payload)
		if err == nil {
			sent++
			progress()
			err = r.pace(ctx, s)
		} else if errors.Is(err, p2pnet.ErrQueueFull) {
			err = s.WaitRoom(ctx, r.to.target, len(r.payload.Data))
		}
		if errors.Is(err, p2pnet.ErrClosed) {
			return fmt.Errorf("the session was over after %d of %d, and those may not have arrived: %w", sent, r.count, err)
		} else if err != nil {
			return err
		}
	}
	s.Flush()
	e := sentEvent{Name: r.name, Bytes: len(r.payload.Data), Count: r.count, Channel: r.channel}
	text := ui.Sprintf("Sent %s (%s)", ui.Bold(r.name), ui.Count(e.Bytes, "byte"))
	if r.count > 1 {
		text += ui.Sprintf(" %d times", r.count)
	}
	if r.on == p2pnet.ReliableOrdered {
		if err := s.WaitAcked(ctx); err != nil {
			return fmt.Errorf("the host did not acknowledge %s: %w", r.name, err)
		}
		e.Acknowledged = true
		text += ui.Sprintf("; %s after %s", ui.Good("acknowledged"), ui.Latency(time.Since(start)))
	}
	e.Elapsed = ui.Millis(time.Since(start))
	out.Event("sent", e, text)
	return nil
}

// pace keeps unreliable messages within what the link takes, since their queue drops the excess.
func (r *outgoingRPC) pace(ctx context.Context, s *p2pnet.Session) error {
	const overhead = 64
	if budget := s.SendBudget(s.HostID()); r.on != p2pnet.ReliableOrdered && budget > 0 {
		time.Sleep(min(time.Second*time.Duration(len(r.payload.Data)+overhead)/time.Duration(budget), time.Second))
	}
	return ctx.Err()
}

type callReplyEvent struct {
	Name  string        `json:"name"`
	From  p2pnet.PeerID `json:"from"`
	RTT   float64       `json:"rtt_ms"`
	Bytes int           `json:"bytes"`
	dataFields
}

func (r *outgoingRPC) call(ctx context.Context, out *ui.Output, s *p2pnet.Session, timeout time.Duration) error {
	call := p2pnet.NewCall[p2pnet.Payload, p2pnet.Payload](r.name)
	for range r.count {
		to, start := cmp.Or(r.to.peer, s.HostID()), time.Now()
		limited, cancel := context.WithTimeout(ctx, timeout)
		answer, err := call.Do(limited, s, to, r.payload)
		cancel()
		switch {
		case errors.Is(err, context.DeadlineExceeded):
			return withHint(fmt.Errorf("no answer to %s after %v", r.name, timeout), "--timeout sets how long to wait")
		case errors.Is(err, p2pnet.ErrNoHandler):
			return withHint(err, "without --reply it is sent as an event")
		case err != nil:
			return err
		}
		e := callReplyEvent{r.name, to, ui.Millis(time.Since(start)), len(answer.Data), describeData(answer)}
		out.Event("reply", e, ui.Escape(e.String()))
	}
	return nil
}
