package p2pnet_test

import (
	"errors"
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
)

func TestAPasswordIsTheSameInEveryUnicodeSpelling(t *testing.T) {
	const composed, decomposed, mixed = "d\u00e9j\u00e0", "de\u0301ja\u0300", "d\u00e9ja\u0300"
	inLab(t, func(l *lab) {
		host := l.host(p2pnet.Config{Password: decomposed, Migrate: true})
		var players []*peer
		for _, password := range []string{composed, mixed, decomposed} {
			players = append(players, l.join(host, netsim.Link{}, p2pnet.Config{Password: password}))
		}
		l.follow(host, time.Second, players...)
		l.run(time.Second)
		must(l, l.quit(host))
		heir := players[0]
		l.follow(heir, 5*time.Second, players...)
		l.join(heir, netsim.Link{}, p2pnet.Config{Password: decomposed})

		_, err := l.tryJoin(heir.Code(), l.socket(netsim.Link{}), p2pnet.Config{Password: "deja"})
		if refused, ok := errors.AsType[*p2pnet.RefusedError](err); !ok || refused.Reason != p2pnet.RefusedPassword {
			l.Errorf("without the accents: %v", err)
		}
	})
}
