package bluetooth

import (
	"context"
	"sync"
	"time"
)

const (
	// retryEvery is how soon a request that bluetoothd refused is made again.
	retryEvery = time.Second
	// refreshEvery bounds how long an adapter is out of reach if it has stopped advertising with no word from bluetoothd.
	refreshEvery = 6 * time.Second
)

// An advertiser keeps up the adapter's one advertisement for as long as anything listens.
// A transport and discovery share it, since older adapters can send only one at a time.
type advertiser struct {
	radio    radio
	stale    chan struct{} // the radio may differ from what is wanted
	confirms chan chan error

	mu    sync.Mutex
	users int
	data  serviceData
}

func newAdvertiser(r radio) *advertiser {
	return &advertiser{radio: r, stale: make(chan struct{}, 1), confirms: make(chan chan error)}
}

// hold keeps the advertisement on the air until release is called.
func (a *advertiser) hold() (release func()) {
	a.change(func() { a.users++ })
	return sync.OnceFunc(func() { a.change(func() { a.users-- }) })
}

func (a *advertiser) set(data serviceData) {
	a.change(func() { a.data = data })
}

func (a *advertiser) change(f func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	wasOn, before := a.users > 0, a.data
	f()
	if wasOn != (a.users > 0) || before != a.data {
		a.renew()
	}
}

// renew starts the advertisement afresh. An adapter stops advertising whenever
// someone connects to it, and Linux starts it again only when they disconnect.
func (a *advertiser) renew() { notify(a.stale) }

// confirm waits until the radio has been told what is wanted, and returns its answer.
func (a *advertiser) confirm(ctx context.Context) error {
	answer := make(chan error, 1)
	select {
	case a.confirms <- answer:
	case <-ctx.Done():
	}
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (a *advertiser) run(ctx context.Context) {
	var err error
	for {
		wait := refreshEvery
		if err != nil {
			wait = retryEvery
		}
		select {
		case <-a.stale:
			err = a.apply(ctx)
		case <-time.After(wait):
			err = a.apply(ctx)
		case answer := <-a.confirms:
			if len(a.stale) > 0 {
				<-a.stale
				err = a.apply(ctx)
			}
			answer <- err
		case <-ctx.Done():
			return
		}
	}
}

func (a *advertiser) apply(ctx context.Context) error {
	a.mu.Lock()
	on, data := a.users > 0, a.data
	a.mu.Unlock()
	if !on {
		a.radio.stopAdvertising(ctx)
		return nil
	}
	return a.radio.advertise(ctx, data)
}
