package lookup

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"
)

// firstPatience is how long an address may stay silent before the next one gets its turn.
const firstPatience = time.Second

// A Try contacts one address, and gives up if it hears nothing for as long as patience.
type Try func(addr netip.AddrPort, patience time.Duration) error

// Each tries addresses in order until one works. An error that wraps silence means that the address did
// not answer. Those get a second turn, in which they share the patience, since the path may only be slow.
//
// The error is the first refusal if there was one, and otherwise names every address.
func Each(ctx context.Context, addrs []netip.AddrPort, patience time.Duration, silence error, try Try) error {
	turns := []time.Duration{patience}
	if len(addrs) > 1 {
		turns = []time.Duration{firstPatience, max(patience/time.Duration(len(addrs)), firstPatience)}
	}
	var refusal error
	waiting := addrs
	for _, turn := range turns {
		var silent []netip.AddrPort
		for _, addr := range waiting {
			switch err := try(addr, turn); {
			case err == nil:
				return nil
			case ctx.Err() != nil:
				return fmt.Errorf("%v: %w", addr, ctx.Err())
			case errors.Is(err, silence):
				silent = append(silent, addr)
			case refusal == nil:
				refusal = fmt.Errorf("%v: %w", addr, err)
			}
		}
		waiting = silent
	}
	if refusal != nil {
		return refusal
	}
	names := make([]string, len(addrs))
	for i, addr := range addrs {
		names[i] = addr.String()
	}
	return fmt.Errorf("%s: %w", strings.Join(names, ", "), silence)
}
