package relay

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/addon"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/lookup"
)

// lastingIDs is how many sessions that share a seed each get a code that outlasts a restart.
const lastingIDs = 4

// An applicant gets a host its first lease.
type applicant struct {
	session  *p2pnet.Session
	config   Config
	seed     string
	instance instance
}

func newApplicant(s *p2pnet.Session, config Config) *applicant {
	a := &applicant{session: s, config: config, seed: cmp.Or(config.Seed, string(addon.Secret(s, "p2pnet relay seed")))}
	_, _ = rand.Read(a.instance[:]) // never fails
	return a
}

func (a *applicant) apply(ctx context.Context, servers []netip.AddrPort) (l *link, err error) {
	// DNS shuffles a name's addresses. This order differs between hosts too, but is the same after a restart.
	slices.SortFunc(servers, func(x, y netip.AddrPort) int {
		idX, idY := newLeaseID(a.seed, x), newLeaseID(a.seed, y)
		return cmp.Or(cmp.Compare(x.Addr().BitLen(), y.Addr().BitLen()), bytes.Compare(idX[:], idY[:]))
	})
	err = lookup.Each(ctx, servers, maxUnanswered*retryInterval, p2pnet.ErrNoAnswer, func(server netip.AddrPort, patience time.Duration) (err error) {
		l, err = a.applyAt(ctx, server, patience)
		return err
	})
	return l, err
}

// applyAt finds an id that no running session has.
func (a *applicant) applyAt(ctx context.Context, server netip.AddrPort, patience time.Duration) (*link, error) {
	seed := a.seed
	for n := range lastingIDs {
		l, err := a.applyAs(ctx, server, patience, newLeaseID(seed, server), a.instance)
		if errors.Is(err, ErrVersion) {
			// An older relay would let two sessions take one port from each other, so only a Seed of the caller's is safe there.
			// The id must be a new one, or a late copy of that refusal would end this try too.
			return a.applyAs(ctx, server, patience, newLeaseID(cmp.Or(a.config.Seed, rand.Text())+"\x00", server), instance{})
		}
		if !errors.Is(err, errInUse) {
			return l, err
		}
		seed = a.seed + "\x00" + strconv.Itoa(n)
	}
	return a.applyAs(ctx, server, patience, newLeaseID("", server), a.instance)
}

// applyAs tries each spelling of the token, since a relay may know only one.
func (a *applicant) applyAs(ctx context.Context, server netip.AddrPort, patience time.Duration, id leaseID, from instance) (*link, error) {
	var err error
	for _, token := range tokenKeys(a.config.Token) {
		l := dial(a.session, server, id, from, credential{key: token})
		if err = l.await(ctx, patience); err == nil {
			return l, nil
		}
		l.close()
		if !errors.Is(err, ErrToken) {
			break
		}
	}
	return nil, err
}

// await returns the outcome of the first registration. patience bounds only the wait for the relay's first word.
func (l *link) await(ctx context.Context, patience time.Duration) error {
	for silence := time.After(patience); ; {
		select {
		case <-l.settled:
			return errors.Unwrap(l.status().err) // the caller names the relay
		case <-ctx.Done():
			return ctx.Err()
		case <-silence:
			if !l.heard.Load() {
				return p2pnet.ErrNoAnswer
			}
		}
	}
}
