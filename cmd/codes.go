package cmd

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/p2pnet/p2pnet/cmd/internal/textio"
	"github.com/p2pnet/p2pnet/cmd/internal/tty"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/joincode"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

type codeEvent struct {
	Code      string           `json:"code"`
	Address   netip.AddrPort   `json:"address"`
	Addresses []netip.AddrPort `json:"addresses,omitempty"`
	HostKey   string           `json:"host_key,omitempty"`
}

func newEncodeCodeCmd(a *app) *cobra.Command {
	var check bool
	cmd := &cobra.Command{
		Use:   "encode-code [ADDRESS] [PORT]",
		Short: "Turn an address into a join code",
		Long: `Turn IP:PORT, IP PORT, or an IP with port 7777 into a ten-character join code.
An IPv6 address does not fit in one, and becomes an invite. With no argument,
convert each line of stdin.`,
		Example: `  p2pnet encode-code 192.168.1.10:7777
  p2pnet encode-code 192.168.1.10 --check
  p2pnet encode-code < addresses.txt`,
		Args: namedArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.convert(cmd.Context(), args, func(text string) error {
				addr, err := parseAddress(text, p2pnet.DefaultPort)
				if err != nil {
					return err
				}
				code, err := encodeAddress(addr, check)
				if err == nil && addr.Addr().Is6() && addr.Addr().IsLinkLocalUnicast() {
					a.out.Warnf("an invite cannot name an interface, so nobody can join a link-local address by it; use [IP%%INTERFACE]:PORT")
				}
				if err == nil {
					a.out.Event("code", codeEvent{Code: code, Address: addr}, ui.Escape(code))
				}
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&check, "check", false, "append a check symbol, which catches a mistyped character")
	return cmd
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

func newDecodeCodeCmd(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "decode-code [CODE]",
		Short: "Show the address in a join code or invite",
		Long: `Show the address in a join code, or the addresses in an invite. Letter case,
hyphens, spaces and quotes do not matter, and O, I and L are read as 0, 1 and 1.
With no argument, convert each line of stdin.`,
		Example: `  p2pnet decode-code 60N00GM7K1
  p2pnet decode-code 60n00-gm7k1 --json
  p2pnet decode-code < codes.txt`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.convert(cmd.Context(), args, func(text string) error {
				invite, err := joincode.Parse(text)
				if err != nil {
					return err
				}
				event := codeEvent{Code: strings.TrimSpace(text), Address: invite.Addrs[0]}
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
				a.out.Event("address", event, ui.Join(shown, " "))
				return nil
			})
		},
	}
}

// convert runs one on the arguments as a single text, or else on each line of
// stdin, where a bad line is reported and does not stop the rest.
func (a *app) convert(ctx context.Context, args []string, one func(string) error) error {
	if len(args) > 0 {
		if err := one(strings.Join(args, " ")); err != nil {
			return usageError(err)
		}
		return nil
	}
	if file, ok := a.in.(*os.File); ok && tty.IsTerminal(file) {
		a.out.Logf("%s", ui.Dim("Type one a line; Ctrl-C ends."))
	}
	lines, bad := textio.Stream(ctx, a.in), 0
	for {
		select {
		case <-ctx.Done():
			return nil
		case line, ok := <-lines:
			if !ok && bad > 0 {
				return usageErrorf("%s could not be converted", ui.Count(bad, "line"))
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
				reportError(a.out, fmt.Errorf("line %d: %w", line.Number, line.Err))
			}
		}
	}
}
