// Package codes converts between addresses and join codes.
package codes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/textio"
	"github.com/p2pnet/p2pnet/cmd/internal/tty"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/address"
	"github.com/p2pnet/p2pnet/pkg/joincode"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

type codeEvent struct {
	Code      string           `json:"code"`
	Address   netip.AddrPort   `json:"address"`
	Addresses []netip.AddrPort `json:"addresses,omitempty"`
	Endpoints []string         `json:"endpoints,omitempty"`
	HostKey   string           `json:"host_key,omitempty"`
}

// Encode shows the code for an address; with check, the one with a check symbol.
func Encode(out *ui.Output, text string, check bool) error {
	addr, err := address.ParseIPPort(text, p2pnet.DefaultPort)
	if err != nil {
		return err
	}
	code, err := encodeAddress(addr, check)
	if err == nil && addr.Addr().Is6() && addr.Addr().IsLinkLocalUnicast() {
		out.Warnf("an invite cannot name an interface, so nobody can join a link-local address by it; use [IP%%INTERFACE]:PORT")
	}
	if err == nil {
		out.Event("code", codeEvent{Code: code, Address: addr}, ui.Escape(code))
	}
	return err
}

func encodeAddress(addr netip.AddrPort, check bool) (string, error) {
	switch {
	case addr.Addr().Is6():
		return joincode.Invite{Addrs: []netip.AddrPort{addr}}.Encode()
	case check:
		return joincode.EncodeChecked(addr)
	}
	return joincode.Encode(addr)
}

// Decode shows the addresses in a code or an invite.
func Decode(out *ui.Output, text string) error {
	invite, err := joincode.Parse(text)
	if err != nil {
		return err
	}
	event := codeEvent{Code: strings.TrimSpace(text)}
	if len(invite.Addrs) > 0 {
		event.Address = invite.Addrs[0]
	}
	if len(invite.Addrs) > 1 {
		event.Addresses = invite.Addrs
	}
	if invite.HostKey != [32]byte{} {
		event.HostKey = fmt.Sprintf("%x", invite.HostKey)
	}
	var shown []ui.Text
	for _, addr := range invite.Addrs {
		shown = append(shown, ui.Escape(addr.String()))
	}
	for _, e := range invite.Endpoints {
		event.Endpoints, shown = append(event.Endpoints, e.Address), append(shown, ui.Escape(e.Address))
	}
	out.Event("address", event, ui.Join(shown, " "))
	return nil
}

// Convert runs one on the arguments as a single text, or else on each line of
// stdin, where a bad line is reported and does not stop the rest.
func Convert(ctx context.Context, stdin io.Reader, out *ui.Output, args []string, one func(string) error) error {
	if len(args) > 0 {
		if err := one(strings.Join(args, " ")); err != nil {
			return problem.Usage(err)
		}
		return nil
	}
	if tty.Keyboard(stdin) != nil {
		out.Logf("%s", ui.Dim("Type one a line; Ctrl-C ends."))
	}
	lines, bad := textio.Stream(ctx, stdin), 0
	for {
		select {
		case <-ctx.Done():
			return nil
		case line, ok := <-lines:
			if !ok && bad > 0 {
				return problem.Usagef("%s could not be converted", ui.Count(bad, "line"))
			} else if !ok {
				return nil
			}
			if line.Err == nil {
				line.Err = one(line.Text)
			}
			if line.Err != nil {
				if !errors.Is(line.Err, textio.ErrEndlessLine) { // that line has been counted as too long
					bad++
				}
				problem.Report(out, fmt.Errorf("line %d: %w", line.Number, line.Err))
			}
		}
	}
}
